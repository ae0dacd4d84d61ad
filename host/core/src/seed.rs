//! Randomness keyed by purpose and indices, so that no result depends on the order of the work.

use sha2::{Digest, Sha256};

/// A seed for one purpose and its indices, such as `("episode", [step, group, sample])`.
pub fn derive(seed: u64, purpose: &str, place: &[u64]) -> u64 {
    let mut hash = Sha256::new();
    for number in [seed, purpose.len() as u64].iter().chain(place) {
        hash.update(number.to_le_bytes());
    }
    hash.update(purpose);
    let digest = hash.finalize();
    u64::from_le_bytes(std::array::from_fn(|index| digest[index]))
}

/// A generator whose stream is the same on every machine.
pub type Generator = rand_chacha::ChaCha8Rng;

/// The generator of a seed.
pub fn generator(seed: u64) -> Generator {
    rand::SeedableRng::seed_from_u64(seed)
}

/// Where `index` lands in a seeded shuffle of `0..count`, without holding the shuffle in memory.
///
/// A Feistel network permutes the next power of four, and is applied until it lands in range.
pub fn shuffled(seed: u64, count: u64, index: u64) -> u64 {
    assert!(index < count, "index {index} is outside 0..{count}");
    let half_bits = (count.ilog2() + 1).div_ceil(2);
    let mask = (1 << half_bits) - 1;
    let mut value = index;
    loop {
        let (mut left, mut right) = (value >> half_bits, value & mask);
        for round in 0..6 {
            (left, right) = (right, left ^ (derive(seed, "shuffle", &[round, right]) & mask));
        }
        value = (left << half_bits) | right;
        if value < count {
            return value;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shuffle_visits_every_index_once() {
        for count in [1, 2, 3, 16, 17, 500] {
            let mut order: Vec<_> = (0..count).map(|index| shuffled(7, count, index)).collect();
            order.sort_unstable();
            assert_eq!(order, (0..count).collect::<Vec<_>>());
        }
    }

    #[test]
    fn seeds_give_different_shuffles_of_any_size() {
        let start = |seed| (0..4).map(|index| shuffled(seed, u64::MAX, index)).collect::<Vec<_>>();
        assert_ne!(start(1), start(2));
    }
}
