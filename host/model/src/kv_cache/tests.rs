use rand::RngExt;

use super::prefixes::{Lease, PrefixTree};
use crate::inputs::Symbol;

/// Computes a sequence, and returns how many of its tokens were already cached.
fn visit(prefixes: &mut PrefixTree, adapted: bool, tokens: &[Symbol]) -> usize {
    let lease = prefixes.lease(adapted, tokens, tokens.len()).unwrap();
    let found = prefixes.filled(&lease);
    prefixes.fill(&lease.slots);
    prefixes.release(lease);
    found
}

#[test]
fn the_least_recently_used_tokens_are_evicted_from_their_end() {
    let mut prefixes = PrefixTree::new(8);
    let visits: [&[Symbol]; 6] =
        [&[1, 2, 3], &[4, 5, 6], &[1, 2, 3, 7], &[8, 9], &[1, 2, 3, 7], &[4, 5, 6]];
    assert_eq!(visits.map(|tokens| visit(&mut prefixes, true, tokens)), [0, 0, 3, 0, 4, 2]);
    assert_eq!(prefixes.extent(), 8);
}

#[test]
fn without_a_budget_nothing_is_kept() {
    let mut prefixes = PrefixTree::new(0);
    assert_eq!([(); 2].map(|()| visit(&mut prefixes, true, &[1, 2, 3, 4])), [0, 0]);
}

#[test]
fn only_the_base_model_outlives_an_adapter() {
    let mut prefixes = PrefixTree::new(100);
    assert_eq!([true, false].map(|adapted| visit(&mut prefixes, adapted, &[1, 2, 3])), [0, 0]);
    assert_eq!(prefixes.keep_base(2), [3, 4]);
    assert_eq!([true, false].map(|adapted| visit(&mut prefixes, adapted, &[1, 2, 3])), [0, 2]);
}

#[test]
fn a_shared_prefix_counts_once_and_an_oversized_sequence_runs_alone() {
    let mut prefixes = PrefixTree::new(10);
    let leases = [(); 3].map(|()| prefixes.lease(true, &[1, 2, 3, 4], 6).unwrap());
    assert!(prefixes.lease(true, &[1, 2, 3, 4], 5).is_none());
    leases.into_iter().for_each(|lease| prefixes.release(lease));
    assert!(prefixes.lease(true, &[1], 50).is_some());
    assert!(prefixes.lease(true, &[1], 2).is_none());
}

#[test]
fn a_filled_slot_always_holds_its_own_prefix_within_the_budget() {
    let mut random = roundpen_core::seed::generator(3);
    let mut prefixes = PrefixTree::new(60);
    let mut contents = vec![(false, Vec::new()); 60];
    let mut open: Vec<(bool, Vec<Symbol>, Lease)> = Vec::new();
    let mut hits = 0;
    for round in 1..5000 {
        let (adapted, length) = (random.random(), random.random_range(1..12));
        let tokens: Vec<Symbol> = (0..length).map(|_| random.random_range(0..2)).collect();
        if let Some(lease) = prefixes.lease(adapted, &tokens, 16) {
            hits += prefixes.filled(&lease);
            open.push((adapted, tokens, lease));
        }
        let at = random.random_range(0..open.len());
        let (adapted, tokens, lease) = &mut open[at];
        tokens.push(random.random_range(0..2));
        prefixes.extend(lease, tokens);
        let (filled, end) = (prefixes.filled(lease), random.random_range(0..=tokens.len()));
        for (position, &slot) in lease.slots.iter().enumerate() {
            let prefix = (*adapted, tokens[..=position].to_vec());
            if position < filled {
                assert_eq!(contents[slot], prefix);
            } else if position < end {
                contents[slot] = prefix;
            }
        }
        prefixes.fill(&lease.slots[..end]);
        if tokens.len() == 16 || random.random_bool(0.3) {
            prefixes.release(open.swap_remove(at).2);
        }
        assert!(prefixes.extent() <= 60);
        if round % 100 == 0 {
            open.drain(..).for_each(|(_, _, lease)| prefixes.release(lease));
            contents = prefixes.keep_base(15).iter().map(|&old| contents[old].clone()).collect();
            contents.resize(60, (false, Vec::new()));
        }
    }
    assert!(hits > 1000, "{hits}");
}
