use super::parse;

/// The action as a call, or `-`.
fn read(reply: &str) -> String {
    parse(reply).map_or("-".into(), |action| action.to_string())
}

fn assert_reads(cases: &[(&str, &str)]) {
    for (reply, action) in cases {
        assert_eq!(read(reply), *action, "{reply}");
    }
}

#[test]
fn json_comes_first_in_both_of_its_forms() {
    assert_reads(&[
        (
            "```json\n{\"type\": \"click\", \"x\": 0.5, \"y\": 1, \"reasoning\": \"r\"}\n```",
            "CLICK(x=0.5, y=1)",
        ),
        (r#"{"action_type": "CLICK", "coordinate": [30, 40]}"#, "CLICK(x=30, y=40)"),
        (
            r#"{"action_type": "Type", "coords": [3, 4], "text": "a"}"#,
            r#"TYPE(text="a", x=3, y=4)"#,
        ),
        (r#"{"type": "key", "key": "ctrl+s"} DONE()"#, r#"KEY(key="ctrl+s")"#),
        (r#"WAIT() {"type": "scroll"} {"type": "done"}"#, r#"SCROLL(direction="down")"#),
        (r#"{"type": "done"}"#, "DONE()"),
        (r#"{"type": click} WAIT()"#, "WAIT()"),
    ]);
}

#[test]
fn json_wait_and_unknown_types_are_not_done() {
    assert_reads(&[
        (r#"{"type": "wait"}"#, "WAIT()"),
        (r#"{"type": "fly"}"#, "-"),
        (r#"{"x": 1}"#, "-"),
    ]);
}

#[test]
fn json_fields_have_types() {
    for reply in [
        r#"{"type": "click", "x": "0.5", "y": 0.5}"#,
        r#"{"type": "click", "x": 0.5}"#,
        r#"{"type": "click", "coordinate": [1, 2, 3]}"#,
        r#"{"type": "type", "text": 5}"#,
        r#"{"type": "key", "key": ["a"]}"#,
        r#"{"type": 3}"#,
    ] {
        assert_eq!(read(reply), "-", "{reply}");
    }
}

#[test]
fn only_the_line_of_the_first_label_counts() {
    assert_reads(&[
        ("Thought: not DONE()\nAction: WAIT()\nAction: CLICK(x=0.1, y=0.1)", "WAIT()"),
        ("action:\n\n  click(x=0.25,y=.5)", "CLICK(x=0.25, y=0.5)"),
        ("Action: none\nDONE()", "-"),
        ("I will now\nDONE()", "DONE()"),
    ]);
}

#[test]
fn calls_are_tried_in_order() {
    assert_reads(&[
        ("DONE() WAIT() TYPE(text='a') CLICK(x=0.1, y=0.2)", "CLICK(x=0.1, y=0.2)"),
        ("DONE() WAIT() TYPE(text='a')", r#"TYPE(text="a")"#),
        ("done ( ) wait ( )", "WAIT()"),
        ("UNDONE() AWAIT()", "-"),
    ]);
}

#[test]
fn a_click_is_clamped_and_a_bad_number_falls_through() {
    assert_reads(&[
        ("CLICK(x=-3, y=250)", "CLICK(x=0, y=1)"),
        ("CLICK(x=1.2.3, y=0.5) DONE()", "DONE()"),
        ("CLICK(x = 0.5, y=0.5)", "-"),
    ]);
}

#[test]
fn a_text_is_unescaped_and_may_hold_the_other_quote() {
    let text = |reply| match parse(reply) {
        Ok(crate::action::Action::Type { text, .. }) => text,
        other => panic!("{reply}: {other:?}"),
    };
    assert_eq!(text(r#"TYPE(text="it's")"#), "it's");
    assert_eq!(text(r#"TYPE(text='say "hi"')"#), r#"say "hi""#);
    assert_eq!(text(r#"TYPE(text="\\ \" \' C:\new")"#), r#"\ " ' C:\new"#);
}

#[test]
fn thoughts_and_typed_text_cannot_hijack_the_action() {
    assert_reads(&[
        ("Thought: {\"type\": \"done\"} is too early\nAction: WAIT()", "WAIT()"),
        ("Thought: my last action: DONE()\nAction: WAIT()", "WAIT()"),
        (r#"TYPE(text='{"type": "done"}')"#, r#"TYPE(text="{\"type\": \"done\"}")"#),
        (r#"TYPE(text="CLICK(x=0.1, y=0.1)")"#, r#"TYPE(text="CLICK(x=0.1, y=0.1)")"#),
        (r#"{"type": "type", "text": "{a} DONE()"}"#, r#"TYPE(text="{a} DONE()")"#),
        (r#"Action: TYPE(text="cut off DONE()"#, "-"),
        (r#"{"type": "type", "text": "CLICK(x=0.1, y=0.1)",}"#, "-"),
        (r#"Action: TYPE(text="say "hi" DONE()")"#, "-"),
    ]);
}

#[test]
fn a_reply_of_the_grammar_is_read_as_its_last_call() {
    let pieces = [
        "{", "}", "\\\"", "'", "Action: ", "DONE()", "\\\\", "é", " ", "Thought:", "<think>", "```",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    let mut noise = |more: &str| -> String {
        let all = [&pieces[..], &[more]].concat();
        (0..random.usize(1..9)).map(|_| all[random.usize(..all.len())]).collect()
    };
    for _ in 0..5000 {
        let (thought, call) =
            (noise(r#"{"type": "done"}"#), format!("TYPE(text=\"{}\")", noise("\n")));
        assert_reads(&[(&format!("Thought: {thought}\nAction: {call}"), &call), (&call, &call)]);
        _ = parse(&noise("\""));
    }
}
