//! Prefix caching: a trie of tokens, with one node for each slot of the KV cache.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use crate::inputs::Symbol;
use crate::tree::push_slot;

/// A reply allocates this many slots at a time, since attention is fastest over adjacent slots.
const SLOT_CHUNK: usize = 32;

/// A token, and all that its keys and values depend on.
#[derive(Clone, Copy, Default, Eq, Hash, PartialEq)]
struct Key {
    adapted: bool,
    parent: Option<usize>,
    token: Symbol,
}

#[derive(Clone, Copy, Default)]
struct Node {
    key: Key,
    /// Whether its keys and values have been computed.
    filled: bool,
    leases: usize,
    /// Its key in `idle`, while it has no lease.
    idle_since: u64,
}

/// Pins a sequence's slots, and reserves capacity for it to grow.
pub(crate) struct Lease {
    adapted: bool,
    /// One for each token so far.
    pub slots: Vec<usize>,
    /// The same slots as ranges, so that a pass need not walk them all.
    pub spans: Vec<Range<usize>>,
    /// How many more tokens it may get.
    room: usize,
    /// Slots already allocated for those tokens, in descending order.
    spare: Vec<usize>,
}

#[derive(Default)]
pub(crate) struct PrefixTree {
    budget: usize,
    /// Leased slots, plus the remaining `room` of all leases.
    reserved: usize,
    nodes: Vec<Node>,
    slots: HashMap<Key, usize>,
    /// The slots that may be evicted, the oldest first. A child always comes before its parent.
    idle: BTreeMap<u64, usize>,
    clock: u64,
    free: BTreeSet<usize>,
}

impl PrefixTree {
    pub fn new(budget: usize) -> Self {
        Self { budget, ..Self::default() }
    }

    pub fn budget(&self) -> usize {
        self.budget
    }

    /// No slot may be leased.
    pub fn set_budget(&mut self, budget: usize) {
        self.budget = budget.max(self.nodes.len());
    }

    /// The slots that the leases hold, or may still take.
    pub fn reserved(&self) -> usize {
        self.reserved
    }

    /// One more than the highest slot that was ever given out.
    pub fn extent(&self) -> usize {
        self.nodes.len()
    }

    /// Leases slots for `tokens`, which may grow to `longest`, if the budget allows. A sequence
    /// that exceeds the whole budget is admitted only when nothing else is leased.
    pub fn lease(&mut self, adapted: bool, tokens: &[Symbol], longest: usize) -> Option<Lease> {
        let known = tokens.iter().scan(None, |parent, &token| {
            *parent = Some(*self.slots.get(&Key { adapted, parent: *parent, token })?);
            *parent
        });
        let shared = known.take_while(|&slot| self.nodes[slot].leases > 0).count();
        if self.reserved > 0 && self.reserved + longest - shared > self.budget {
            return None;
        }
        self.reserved += longest;
        let mut lease = Lease {
            adapted,
            slots: Vec::new(),
            spans: Vec::new(),
            room: longest,
            spare: Vec::new(),
        };
        self.extend(&mut lease, tokens);
        Some(lease)
    }

    /// Assigns a slot to each of the sequence's `tokens` that has none yet.
    pub fn extend(&mut self, lease: &mut Lease, tokens: &[Symbol]) {
        for (position, &token) in tokens.iter().enumerate().skip(lease.slots.len()) {
            let key = Key { adapted: lease.adapted, parent: lease.slots.last().copied(), token };
            let slot = match self.slots.get(&key) {
                Some(&slot) => {
                    match self.nodes[slot] {
                        Node { leases: 0, idle_since, .. } => drop(self.idle.remove(&idle_since)),
                        _ => self.reserved -= 1,
                    }
                    slot
                }
                None => {
                    if lease.spare.is_empty() {
                        let count = (tokens.len() - position).max(SLOT_CHUNK).min(lease.room);
                        lease.spare.extend((0..count).map(|_| self.take()));
                        lease.spare.sort_unstable_by(|a, b| b.cmp(a));
                    }
                    let slot = lease.spare.pop().expect("a sequence stays within its lease");
                    self.nodes[slot] = Node { key, ..Node::default() };
                    self.slots.insert(key, slot);
                    slot
                }
            };
            self.nodes[slot].leases += 1;
            lease.slots.push(slot);
            push_slot(&mut lease.spans, slot);
            lease.room -= 1;
        }
        self.free.extend(lease.spare.drain(..lease.spare.len().saturating_sub(lease.room)));
    }

    /// The length of the sequence's prefix that is already computed.
    pub fn filled(&self, lease: &Lease) -> usize {
        lease.slots.partition_point(|&slot| self.nodes[slot].filled)
    }

    pub fn fill(&mut self, slots: &[usize]) {
        slots.iter().for_each(|&slot| self.nodes[slot].filled = true);
    }

    /// Computed entries stay cached until they are evicted. With a budget of 0 nothing is cached,
    /// so that no reply's rounding depends on earlier replies.
    pub fn release(&mut self, lease: Lease) {
        self.reserved -= lease.room;
        self.free.extend(lease.spare);
        for slot in lease.slots.into_iter().rev() {
            let node = &mut self.nodes[slot];
            node.leases -= 1;
            if node.leases > 0 {
                continue;
            }
            self.reserved -= 1;
            if node.filled && self.budget > 0 {
                self.clock += 1;
                node.idle_since = self.clock;
                self.idle.insert(self.clock, slot);
            } else {
                self.slots.remove(&node.key);
                self.free.insert(slot);
            }
        }
    }

    /// Keeps at most `most` of the base model's most recently used entries, and compacts them into
    /// the first slots. Returns their old slots.
    pub fn keep_base(&mut self, most: usize) -> Vec<usize> {
        assert_eq!(self.reserved, 0, "slots cannot move while they are leased");
        let newest = self.idle.values().rev().copied();
        let mut kept: Vec<_> =
            newest.filter(|&slot| !self.nodes[slot].key.adapted).take(most).collect();
        kept.sort_unstable();
        let mut moved = Self { clock: self.clock, ..Self::new(self.budget) };
        for (slot, &old) in kept.iter().enumerate() {
            let mut node = self.nodes[old];
            node.key.parent = node.key.parent.map(|old| kept.partition_point(|&it| it < old));
            moved.slots.insert(node.key, slot);
            moved.idle.insert(node.idle_since, slot);
            moved.nodes.push(node);
        }
        *self = moved;
        kept
    }

    fn take(&mut self) -> usize {
        if let Some(slot) = self.free.pop_first() {
            return slot;
        }
        if self.nodes.len() >= self.budget
            && let Some((_, slot)) = self.idle.pop_first()
        {
            self.slots.remove(&self.nodes[slot].key);
            return slot;
        }
        self.nodes.push(Node::default());
        self.nodes.len() - 1
    }
}
