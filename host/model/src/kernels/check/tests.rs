//! Faults that can only be injected from Rust. tests/kernels injects faults into the sources.

use super::*;
use crate::kernels::cuda::{Cuda, Sources};

#[test]
fn a_cache_that_moves_under_a_graph_is_caught() {
    let heads = Heads { query: 2, key_value: 1, width: 16 };
    let shape = KernelShape { hidden: 32, heads, tower_head: None, lora_rank: 0 };
    let kernels = Cuda::new(&Device::Cpu, shape, &Sources::find().unwrap()).unwrap();
    let passes = |case: Case| compare_case(&kernels, shape, 1, ("decode", case, IN_BF16)).passed;
    assert!(passes(|trial| attention::decode(trial, Ok)));
    assert!(!passes(|trial| {
        attention::decode(trial, |[keys, values]| Ok([keys.copy()?, values.copy()?]))
    }));
}
