//! Partial credit.

use crate::settings::Unit;

/// An answer is compared up to this many times the length of its target.
const MAX_OVERRUN: usize = 4;

/// From 0 to 1, and 1 only for the target itself. Both measures divide by the longer of the two
/// texts, so padding an answer with guesses lowers it.
pub fn partial_credit(unit: Unit, answer: &str, target: &str) -> f64 {
    let (right, longer) = match unit {
        Unit::Word => {
            let (answer, target) = (answer.split(' '), target.split(' '));
            let longer = answer.clone().count().max(target.clone().count());
            (answer.zip(target).filter(|(a, b)| a == b).count(), longer)
        }
        // By position, one missing character would spoil all that follow it.
        Unit::Character => {
            (common_subsequence(answer, target), answer.chars().count().max(target.chars().count()))
        }
    };
    right as f64 / longer.max(1) as f64
}

fn common_subsequence(answer: &str, target: &str) -> usize {
    let target: Vec<char> = target.chars().collect();
    let mut lengths = vec![0; target.len() + 1];
    for given in answer.chars().take(MAX_OVERRUN * target.len()) {
        let mut diagonal = 0;
        for (index, &wanted) in target.iter().enumerate() {
            let above = lengths[index + 1];
            lengths[index + 1] =
                if given == wanted { diagonal + 1 } else { above.max(lengths[index]) };
            diagonal = above;
        }
    }
    lengths[target.len()]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_target_earns_full_credit() {
        assert_eq!(partial_credit(Unit::Word, "c b a", "c b a"), 1.0);
        assert_eq!(partial_credit(Unit::Word, "c b  a", "c b a"), 0.5);
        assert_eq!(partial_credit(Unit::Character, "dcbé", "dcbé"), 1.0);
        assert_eq!(partial_credit(Unit::Character, "cbé", "dcbé"), 0.75);
        assert_eq!(partial_credit(Unit::Character, "dcbédcbé", "dcbé"), 0.5);
        assert_eq!(partial_credit(Unit::Character, "", "dcbé"), 0.0);
    }
}
