//! What is measured while a gradient is computed. Those of several ranks add up.

use serde::{Deserialize, Serialize};

#[derive(Default, Deserialize, Serialize)]
pub(crate) struct Figures {
    pub loss: f64,
    /// The sum over the tokens.
    pub kl: f64,
    /// How many tokens were clipped at the lower bound, and at the upper.
    pub clipped: [usize; 2],
    /// How far each log-probability is from the sampler's.
    pub gaps: Spread,
    /// The importance weights.
    pub weights: Spread,
}

impl Figures {
    pub fn add(&mut self, other: &Self) {
        self.loss += other.loss;
        self.kl += other.kl;
        self.clipped = [0, 1].map(|bound| self.clipped[bound] + other.clipped[bound]);
        self.gaps.add(&other.gaps);
        self.weights.add(&other.weights);
    }
}

#[derive(Deserialize, Serialize)]
pub(crate) struct Spread {
    count: usize,
    sum: f64,
    pub min: f64,
    pub max: f64,
}

impl Default for Spread {
    fn default() -> Self {
        Self { count: 0, sum: 0.0, min: f64::INFINITY, max: f64::NEG_INFINITY }
    }
}

impl Spread {
    pub fn note(&mut self, value: f64) {
        self.add(&Self { count: 1, sum: value, min: value, max: value });
    }

    pub fn mean(&self) -> f64 {
        self.sum / self.count as f64
    }

    fn add(&mut self, other: &Self) {
        (self.count, self.sum) = (self.count + other.count, self.sum + other.sum);
        (self.min, self.max) = (self.min.min(other.min), self.max.max(other.max));
    }
}
