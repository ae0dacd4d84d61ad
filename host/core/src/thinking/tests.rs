use super::*;

/// The thinking and the answer around a bar, or the thinking alone if it never ends.
fn shown(text: &str, starts_thinking: bool, is_cut_off: bool) -> Option<String> {
    let Parts { thinking, answer, is_unfinished, .. } = split(text, starts_thinking, is_cut_off)?;
    assert!(!is_unfinished || answer.is_empty());
    Some(if is_unfinished { thinking } else { format!("{thinking}|{answer}") })
}

#[test]
fn the_answer_follows_the_last_thinking() {
    for (text, parts) in [
        ("<think>\na b\n</think>\n\nc", "a b|c"),
        ("a b</THINK> c", "a b|c"),
        ("a <think>b</think>c", "a b|c"),
        ("a </think>b</think>c", "a b|c"),
        ("<thinking>a b</thinking>c", "a b|c"),
        ("[THINK]a b[/THINK]c", "a b|c"),
        ("<think>a \" ``` b</think>\"c\"", "a \" ``` b|\"c\""),
        ("<think>`</think>` ends it</think>c", "`</think>` ends it|c"),
        ("a ```\n</think>\n```\nc\n```", "a ```|```\nc\n```"),
        ("it's a</think>it's c", "it's a|it's c"),
        ("<think></think>\n    return 1", "|    return 1"),
        ("<think>a b", "a b"),
        ("<think>a</think> b\n<think>", "a b"),
        ("<think>a</think>b has <think> tags", "a|b has <think> tags"),
        ("<think>a</thinking>[/THINK] b", "a</thinking>[/THINK] b"),
        ("<think><answer>3</answer>", "<answer>3</answer>"),
    ] {
        assert_eq!(shown(text, false, false).as_deref(), Some(parts), "{text}");
    }
}

#[test]
fn a_tag_in_a_string_or_in_code_is_text() {
    for answer in [
        "a < b",
        "return '</think>'",
        "re.sub(r'<think>.*</think>', '', x)",
        "```python\n# Drops <think> and </think>.\n```",
        r#"{"name": "f", "arguments": {"a": "\"</tool_call> </think> <think>"}}"#,
        "x = table[think]",
        "analysis shows 4",
    ] {
        assert_eq!(shown(answer, false, false), None, "{answer}");
        assert_eq!(shown(&format!("a</think>{answer}"), true, false), Some(format!("a|{answer}")));
    }
}

#[test]
fn thinking_that_the_prompt_opened_must_end() {
    assert_eq!(shown("so \\boxed{3}", true, true).unwrap(), "so \\boxed{3}");
    assert_eq!(shown("so 3", true, false).unwrap(), "so 3");
    assert_eq!(shown("<think>so 3</think>4", true, true).unwrap(), "so 3|4");
    assert_eq!(shown("so <answer>4", true, false).unwrap(), "so|<answer>4");
    assert_eq!(shown("so <answer>4</answer> or", true, true).unwrap(), "so <answer>4</answer> or");
}

#[test]
fn the_channels_of_gpt_oss_are_told_apart() {
    let thought = "<|channel|>analysis<|message|>Maybe 3.";
    let then = |rest: &str| format!("{thought}<|end|><|start|>assistant{rest}");
    let answered = then("<|channel|>final<|message|>4<|return|>");
    for text in [&answered, "analysisMaybe 3.assistantfinal4"] {
        assert_eq!(shown(text, false, false).unwrap(), "Maybe 3.|4");
    }
    for text in [thought, "analysisMaybe 3.", &then("<|channel|>fin")] {
        assert_eq!(shown(text, false, true).unwrap(), "Maybe 3.");
    }
    for header in [
        "<|channel|>commentary to=functions.add <|constrain|>json",
        " to=functions.add<|channel|>commentary json",
    ] {
        let parts =
            split(&then(&format!("{header}<|message|>{{}}<|call|>")), false, false).unwrap();
        assert_eq!((parts.calls, parts.is_unfinished), (vec![("add".into(), "{}".into())], false));
    }
}

#[test]
fn a_flood_of_marks_is_read_in_one_pass() {
    for piece in
        ["<", "[think]", "</think>", "<think>", "'</think>' ", "```", "\\\"", " '", "```\n</think>"]
    {
        let text = format!("<think>a</think>\"{}</think>end", piece.repeat(100_000));
        assert!(split(&text, false, false).is_some_and(|parts| parts.answer.ends_with("end")));
    }
}
