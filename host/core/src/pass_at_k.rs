//! pass@k: the chance that `k` tries at a task include a right one.

/// The tries that were graded, and those that were right, for each task.
#[derive(Clone, Copy, Debug, Default)]
pub struct PassCounts {
    /// How many were graded.
    pub graded: u32,
    /// How many of them were right.
    pub right: u32,
}

impl PassCounts {
    /// The unbiased estimate of Chen et al. 2021. Absent with fewer than `k` tries.
    pub fn pass_at(self, k: u32) -> Option<f64> {
        let Self { graded, right } = self;
        let wrong_again =
            |drawn| f64::from((graded - right).saturating_sub(drawn)) / f64::from(graded - drawn);
        (graded >= k).then(|| 1.0 - (0..k).map(wrong_again).product::<f64>())
    }

    /// The values of `k` that are reported where tasks have up to `most` tries.
    pub fn usual_ks(most: u32) -> impl Iterator<Item = u32> {
        let usual = [1, 2, 4, 5, 8, 10, 16, 32, 64, 100, 128, 256, 512, 1024];
        usual.into_iter().filter(move |&k| k < most).chain((most > 0).then_some(most))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pass_at_k_counts_the_draws_with_a_right_one() {
        let pass = |k, graded, right| PassCounts { graded, right }.pass_at(k);
        // Of the 10 pairs among five completions, 3 miss both right ones.
        assert!((pass(2, 5, 2).unwrap() - 0.7).abs() < 1e-12);
        assert_eq!(
            [pass(4, 5, 2), pass(5, 5, 0), pass(1, 4, 1), pass(5, 4, 1)],
            [Some(1.0), Some(0.0), Some(0.25), None]
        );
    }
}
