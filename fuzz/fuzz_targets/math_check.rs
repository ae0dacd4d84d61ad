//! No text may make the checker panic or hang, and each gold answer equals itself.
//! An input is `GOLD~REPLY`, and may go on with `~QUESTION`.

#![no_main]

use roundpen_math_check::{Answer, Gold, Reply, Verdict};

libfuzzer_sys::fuzz_target!(|input: &str| {
    let (gold, rest) = input.split_once('~').unwrap_or(("1", input));
    let (text, question) = rest.split_once('~').unwrap_or((rest, ""));
    let Ok(gold) = Gold::read(gold) else { return };
    assert_eq!(gold.check(&Answer::new(gold.text())), Verdict::Equal);
    gold.check(&Answer::new(text));
    let reply = Reply { question, cut_off: input.ends_with(' '), ..Reply::new(text) };
    for answer in [Answer::find(&reply), Answer::tagged(&reply)].iter().flatten() {
        gold.check(answer);
    }
});
