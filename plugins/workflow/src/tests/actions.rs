//! From a reply to an action.

use super::*;

fn parsed(text: &str) -> Value {
    json!(parse(text).expect(text))
}

fn add(operator: &str) -> Value {
    json!({"action": "add", "operator": operator})
}

#[test]
fn each_form_of_action_is_read() {
    let table = [
        ("<action>add</action><operator>Plan</operator>", add("Plan")),
        (
            "<action>add</action><operator>Plan</operator><position>0</position>",
            json!({"action": "add", "operator": "Plan", "position": 0}),
        ),
        (
            "<action>add</action><structure>parallel</structure><operators>Plan,Custom</operators>",
            json!({"action": "add", "structure": "parallel", "operators": ["Plan", "Custom"]}),
        ),
        (
            "<action>add</action><structure>conditional</structure><condition>Test</condition>\
             <true>Revise</true><false>Format</false>",
            json!({"action": "add", "structure": "conditional", "condition": "Test", "true": "Revise", "false": "Format"}),
        ),
        (
            "<action>add</action><structure>loop</structure><operators>Review,Revise</operators><count>2</count>",
            json!({"action": "add", "structure": "loop", "operators": ["Review", "Revise"], "count": 2}),
        ),
        (
            "<action>delete</action><target>node_1</target>",
            json!({"action": "delete", "target": "node_1"}),
        ),
        (
            "<action>modify</action><target>node_1_p0</target><operator>Custom</operator>",
            json!({"action": "modify", "target": "node_1_p0", "operator": "Custom"}),
        ),
        (
            "<action>set_prompt</action><target>node_1</target><prompt> Be brief. </prompt>",
            json!({"action": "set_prompt", "target": "node_1", "prompt": "Be brief."}),
        ),
        (FINISH, json!({"action": "finish"})),
        ("<action>finish</action><answer>7</answer>", json!({"action": "finish", "answer": "7"})),
    ];
    for (text, action) in table {
        assert_eq!(parsed(text), action, "{text}");
    }
}

#[test]
fn spelling_and_fences_change_nothing() {
    for text in [
        "<ACTION>Add</Action><OPERATOR>Plan</operator>",
        "[action]add[/action][operator]Plan[/operator]",
        "\u{feff}<action> add </action>\r\n<operator>\r\n Plan\r\n</operator>",
        "```xml\n<action>add</action>\n<operator>Plan</operator>\n```",
        "<answer><action>add</action><operator>Plan</operator></answer>",
        "<action>add</action><operator>Plan</operator> and so on <action>add</action><position>3</position>",
    ] {
        assert_eq!(parsed(text), add("Plan"), "{text}");
    }
}

#[test]
fn lists_split_on_commas_semicolons_and_spaces() {
    let text = "<action>add</action><structure>PARALLEL</structure><operators>Plan; Custom\nTest,,Revise</operators>";
    assert_eq!(parsed(text)["operators"], json!(["Plan", "Custom", "Test", "Revise"]));
}

#[test]
fn structures_have_defaults_and_a_count_is_clamped() {
    let looped = "<action>add</action><structure>loop</structure><operators>Revise</operators>";
    assert_eq!(parsed(looped)["count"], 3);
    for (written, count) in
        [("0", 1), ("-4", 1), ("10", 10), ("11", 10), ("99999999999999999999", 10)]
    {
        assert_eq!(parsed(&format!("{looped}<count>{written}</count>"))["count"], count);
    }
    let conditional = "<action>add</action><structure>conditional</structure><condition>Verify</condition><true>Revise</true>";
    assert_eq!(parsed(conditional)["false"], "done");
    assert_eq!(parsed(&format!("{conditional}<false>DONE</false>"))["false"], "done");
}

#[test]
fn an_invalid_action_is_told_why() {
    let structure = |rest: &str| format!("<action>add</action><structure>{rest}");
    let table = [
        (String::new(), "no action outside its thinking"),
        ("<action>add".into(), "action tag is never closed"),
        ("<action>jump</action>".into(), "no action `jump`"),
        ("<action>add</action>".into(), "needs <operator>"),
        ("<action>add</action><operator>plan</operator>".into(), "no operator `plan`"),
        ("<action>add</action><operator>Plan</operator><position>-1</position>".into(), "from 0"),
        ("<action>delete</action>".into(), "needs <target>"),
        ("<action>set_prompt</action><target>node_0</target>".into(), "needs <prompt>"),
        (structure("tree</structure>"), "no structure `tree`"),
        (structure("parallel</structure><operators>Custom</operators>"), "from 2 to 8"),
        (
            structure("parallel</structure><operators>Custom,Aggregate</operators>"),
            "Aggregate merges",
        ),
        (
            structure("parallel</structure><operators>ScEnsemble,Custom</operators>"),
            "ScEnsemble merges",
        ),
        (
            structure("loop</structure><operators>Revise</operators><count>few</count>"),
            "whole number",
        ),
        (
            structure("conditional</structure><condition>Plan</condition><true>Revise</true>"),
            "no verdict",
        ),
        (structure("conditional</structure><condition>Test</condition>"), "needs <true>"),
    ];
    for (text, why) in table {
        assert!(parse(&text).unwrap_err().contains(why), "{text}");
    }
}

#[test]
fn tags_that_prose_mentions_do_not_change_the_action() {
    let action = "<action>add</action><operator>Plan</operator>";
    let other = "<structure>parallel</structure><operators>Custom,Revise</operators>";
    for text in
        [format!("{action} Later I might use {other}"), format!("Not {other} yet. {action}")]
    {
        assert_eq!(parsed(&text), add("Plan"), "{text}");
    }
}

#[test]
fn without_a_tag_only_a_clear_statement_counts() {
    for text in ["Done.", "The workflow is complete.", "Format is there. I'm done!"] {
        assert_eq!(parsed(text), json!({"action": "finish"}), "{text}");
    }
    for text in ["Done. Now add Verify.", "The workflow is complete except for Verify."] {
        assert_eq!(parsed(text), add("Verify"), "{text}");
    }
    assert_eq!(parsed("Next comes Verify. Yes, Verify."), add("Verify"));
    for text in ["", "Plan or Custom.", "Planning is good.", "It isn't ready to finish.", "Done?"] {
        assert!(parse(text).is_err(), "{text}");
    }
}

#[test]
fn a_prompt_keeps_its_code_fences_and_tags() {
    let prompt = "Start from:\n```python\nif a[0] < 1: print('<action>')\n```";
    let text = format!(
        "```\n<action>set_prompt</action><target>node_0</target><prompt>{prompt}</prompt>\n```"
    );
    assert_eq!(parsed(&text)["prompt"], prompt);
}
