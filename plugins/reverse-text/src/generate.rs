//! Generates tasks.
//!
//! The texts of each length are numbered and shuffled. Worked examples take the first places,
//! held-out tasks the next, and training the rest, so no text is ever in two pools.

use std::collections::BTreeSet;

use roundpen_sdk::{Fault, Result};

use crate::settings::{Settings, Unit};
use crate::task::Task;

/// If there are more possible texts than this, only their first units are enumerated, which is
/// enough to keep texts distinct.
const MAX_NUMBERED: u64 = 1 << 60;

#[derive(Clone, Copy)]
pub enum Pool {
    Example,
    Eval,
    Train,
}

pub struct Generator {
    unit: Unit,
    vocabulary: Vec<String>,
    shortest: u64,
    lengths: u64,
    /// The places of each length that worked examples take.
    example_places: u64,
    /// The places of each length that training may not use.
    reserved_places: u64,
}

impl Generator {
    pub fn new(settings: &Settings) -> Result<Self> {
        let fault = |why: String| Err(Fault::Settings(why));
        let vocabulary = settings.vocabulary();
        let shortest = u64::from(settings.length);
        let longest = settings.max_length.map_or(shortest, u64::from);
        if shortest < 2 || longest < shortest {
            return fault(
                "`length` must be at least 2, and `max_length` no less than `length`".into(),
            );
        }
        let mut seen = BTreeSet::new();
        for entry in &vocabulary {
            let too_long = settings.unit == Unit::Character && entry.chars().count() > 1;
            if entry.is_empty()
                || entry.contains(char::is_whitespace)
                || too_long
                || !seen.insert(entry)
            {
                return fault(format!(
                    "`vocabulary` holds {entry:?}; each entry must be one unit, without spaces, and appear once"
                ));
            }
        }
        if settings.unit == Unit::Word && longest > vocabulary.len() as u64 {
            let known = vocabulary.len();
            return fault(format!(
                "a text of {longest} different words needs more than the {known} of `vocabulary`"
            ));
        }
        let lengths = longest - shortest + 1;
        let example_places = u64::from(settings.examples).div_ceil(lengths);
        let reserved_places = example_places + u64::from(settings.test_set_size).div_ceil(lengths);
        let generator = Self {
            unit: settings.unit,
            vocabulary,
            shortest,
            lengths,
            example_places,
            reserved_places,
        };
        let (texts, _) = generator.numbered(shortest);
        if texts <= reserved_places {
            return fault(format!(
                "there are only {texts} texts of length {shortest}, so none is left to train on; \
                 lower `test_set_size`, or raise `length`"
            ));
        }
        Ok(generator)
    }

    pub fn task(&self, pool: Pool, index: u64) -> Task {
        let length = self.shortest + index % self.lengths;
        let (texts, numbered_units) = self.numbered(length);
        let rank = index / self.lengths;
        let place = match pool {
            Pool::Example => rank,
            Pool::Eval => self.example_places + rank,
            Pool::Train => self.reserved_places + rank % (texts - self.reserved_places),
        };
        let mut number = shuffled(texts, place % texts);
        let mut left: Vec<&str> = self.vocabulary.iter().map(String::as_str).collect();
        let mut units = Vec::new();
        for position in 0..length {
            if position >= numbered_units {
                number = mix(mix(place) ^ position);
            }
            let choices = left.len() as u64;
            let choice = (number % choices) as usize;
            number /= choices;
            units.push(if self.unit == Unit::Word { left.remove(choice) } else { left[choice] });
        }
        let separator = if self.unit == Unit::Word { " " } else { "" };
        let text = units.join(separator);
        units.reverse();
        Task { text, target: units.join(separator), instruction: None }
    }

    /// How many texts of this length are numbered, and by how many of their units.
    fn numbered(&self, length: u64) -> (u64, u64) {
        let mut texts: u64 = 1;
        for position in 0..length {
            let used = if self.unit == Unit::Word { position } else { 0 };
            match texts.checked_mul(self.vocabulary.len() as u64 - used) {
                Some(more) if more <= MAX_NUMBERED => texts = more,
                _ => return (texts, position),
            }
        }
        (texts, length)
    }
}

/// A fixed shuffle of `0..count`: every step below permutes the numbers of `bits` bits.
fn shuffled(count: u64, mut place: u64) -> u64 {
    let bits = count.ilog2() + 1;
    let mask = (1 << bits) - 1;
    loop {
        for round in 0..4 {
            place = place.wrapping_mul(mix(round) | 1).wrapping_add(mix(round + 4)) & mask;
            place ^= place >> bits.div_ceil(2);
        }
        if place < count {
            return place;
        }
    }
}

/// SplitMix64. It is spelled out so that no library's upgrade changes the held-out tasks.
fn mix(value: u64) -> u64 {
    let value = value.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let value = (value ^ (value >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ (value >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ (value >> 31)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(generator: &Generator, pool: Pool, count: u64) -> BTreeSet<String> {
        (0..count).map(|index| generator.task(pool, index).text).collect()
    }

    #[test]
    fn training_never_sees_a_held_out_task_or_an_example() {
        let cases = [
            (Unit::Word, 2, None),
            (Unit::Character, 2, Some(4)),
            (Unit::Word, 30, None),
            (Unit::Character, 50, None),
        ];
        for (unit, length, max_length) in cases {
            let generator =
                Generator::new(&Settings { unit, length, max_length, ..Settings::default() })
                    .unwrap();
            let (examples, held_out) =
                (texts(&generator, Pool::Example, 2), texts(&generator, Pool::Eval, 100));
            // Enough to go round the short lengths more than once.
            let training = texts(&generator, Pool::Train, 4000);
            assert_eq!((examples.len(), held_out.len()), (2, 100));
            assert!(training.len() > 1400);
            assert!(
                training.is_disjoint(&held_out)
                    && training.is_disjoint(&examples)
                    && examples.is_disjoint(&held_out)
            );
        }
    }

    #[test]
    fn targets_are_true_reversals() {
        let vocabulary = Some(["é", "🙂", "ж"].map(String::from).to_vec());
        let generator =
            Generator::new(&Settings { length: 6, vocabulary, ..Settings::default() }).unwrap();
        let task = generator.task(Pool::Train, u64::MAX);
        assert_eq!(task.target, task.text.chars().rev().collect::<String>());
        assert_eq!(task.text.chars().count(), 6);
    }

    #[test]
    fn settings_that_leave_nothing_to_train_on_are_refused() {
        let settings = Settings { length: 2, test_set_size: 674, ..Settings::default() };
        assert!(
            matches!(Generator::new(&settings), Err(Fault::Settings(why)) if why.contains("676"))
        );
    }
}
