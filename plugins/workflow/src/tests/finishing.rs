//! The rules by which finish is refused.

use super::*;

/// Why finish is refused, if it is.
fn refusal(row: Value, written: Value, dsl: &str, custom: &str) -> Option<String> {
    let mut game =
        Game::built(row, written, &Script::but(&[("Custom", custom), ("Programmer", RIGHT)]), dsl);
    game.say(FINISH);
    assert_eq!(game.done, game.final_state().finished);
    (!game.done).then(|| game.told("Message"))
}

fn lax() -> Value {
    json!({"min_total_operators": 1, "require_structure": false, "require_checker": false})
}

#[test]
fn the_first_rule_that_is_broken_is_told() {
    let few = json!({"min_total_operators": 1});
    let table = [
        (math(), lax(), "", "is empty"),
        (math(), json!({}), "Custom", "at least 6 operators, and has 1"),
        (math(), few.clone(), "Plan", "a parallel block, a conditional or a loop"),
        (math(), few.clone(), "[Plan, Decompose]", "needs a solver"),
        (math(), few.clone(), "[Custom, Programmer]", "needs a checker"),
        (code(), few.clone(), "[Custom, AnswerGenerate] -> Review", "needs Test"),
        (code(), lax(), "Custom -> Format", "needs Programmer or Test"),
        (math(), few, "[Custom, Custom] -> Review", "not a bare answer"),
    ];
    for (row, written, dsl, why) in table {
        let told = refusal(row, written, dsl, "a\nb").expect(dsl);
        assert!(told.contains(why), "{dsl}: {told}");
    }
}

#[test]
fn a_workflow_that_breaks_no_rule_is_finished() {
    assert_eq!(refusal(math(), json!({}), FULL, "42"), None);
    assert_eq!(refusal(code(), json!({}), &FULL.replace("Verify", "Test"), "42"), None);
    assert_eq!(refusal(code(), lax(), "Programmer -> Format", "42"), None);
}

#[test]
fn without_format_the_output_must_be_bare() {
    let long = "x".repeat(61);
    for (output, is_bare) in [
        (&long[1..], true),
        (&long, false),
        ("4\n2", false),
        ("Step 1: 42", false),
        ("steppe", true),
    ] {
        assert_eq!(refusal(math(), lax(), "Custom", output).is_none(), is_bare, "{output}");
        assert_eq!(refusal(math(), lax(), "Custom -> Format", output), None);
    }
}

#[test]
fn finish_needs_as_many_operators_as_the_reward() {
    let five = "Plan -> [Programmer, Custom] -> Verify -> Format";
    assert!(refusal(math(), json!({}), five, "42").is_some());
    assert_eq!(refusal(math(), json!({"reward_operators": 5}), five, "42"), None);
    let padded = refusal(math(), json!({}), &format!("{five} -> Format"), "42").unwrap();
    assert!(padded.contains("do not count: node_4=Format"), "{padded}");
}

#[test]
fn the_policys_own_answer_is_shown_and_not_graded() {
    let mut game = Game::built(math(), json!({}), &Script::but(&[("Format", "7")]), FULL);
    assert!(game.say("<action>finish</action><answer>42</answer>").contains("not graded: 42"));
    assert_eq!(game.grade().value, 0.0);
}
