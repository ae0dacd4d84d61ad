//! No pair of texts may make the checker panic or hang, and each gold answer equals itself.

#![no_main]

use roundpen_math_check::{Answer, Gold, Reply, Verdict};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (gold, reply) = text.split_once('~').unwrap_or(("1", text));
    let Ok(gold) = Gold::read(gold) else { return };
    assert_eq!(gold.check(&Answer::new(gold.text())), Verdict::Equal);
    gold.check(&Answer::new(reply));
    if let Some(answer) = Answer::find(&Reply::new(reply)) {
        gold.check(&answer);
    }
});
