//! What each operator is sent, and what it passes on.

use super::*;
use crate::operator::Operator;

fn verdict(correct: &str, confidence: &str, answer: &str) -> String {
    format!(
        "<is_correct>{correct}</is_correct><confidence>{confidence}</confidence><answer>{answer}</answer>"
    )
}

#[test]
fn each_operator_gets_its_prompt_the_problem_and_unless_it_plans_the_previous_output() {
    for operator in Operator::ALL {
        let (name, row) =
            (operator.to_string(), if operator == Operator::Test { code() } else { math() });
        let script = Script::but(&[("Custom", &WRONG.replace("n\n```", "n  # EARLIER\n```"))]);
        let mut game = Game::built(row, json!({}), &script, "[Custom, AnswerGenerate]");
        game.say(&format!("{}<prompt>MY METHOD</prompt>", actions(&name)[0]));
        let request = script.requests_of(&name).pop().unwrap();
        assert!(request.contains("MY METHOD") && request.contains("Problem:\n"), "{request}");
        assert_eq!(request.contains("EARLIER"), !operator.is_planner(), "{request}");
        assert!(script.requests.borrow().iter().all(|(_, it)| it.max_new_tokens == Some(4096)));
    }
}

#[test]
fn each_operator_passes_on_its_own_field() {
    let table = [
        ("Plan", "THE PLAN"),
        ("Decompose", "1. a\n2. b"),
        ("Custom", "Six sevens are 42."),
        ("AnswerGenerate", "42"),
        ("Programmer", "42"),
        ("Plan -> Test", "THE PLAN"),
        ("Plan -> Review", "THE PLAN"),
        ("Plan -> Verify", "THE PLAN"),
        ("Plan -> Revise", "REVISED 42"),
        ("[Plan, Custom] -> ScEnsemble", "Six sevens are 42."),
        ("[Plan, Custom] -> Aggregate", "42"),
        ("Custom -> Format", "42"),
    ];
    for (dsl, answer) in table {
        assert_eq!(run(math(), dsl, &[]).0.answer, answer, "{dsl}");
    }
}

#[test]
fn a_reply_is_read_whole_if_it_lacks_the_field() {
    for reply in ["<ANSWER> 7 </ANSWER>", "<answer>7", "7"] {
        assert_eq!(run(math(), "AnswerGenerate", &[("AnswerGenerate", reply)]).0.answer, "7");
    }
}

#[test]
fn a_question_demands_a_short_answer() {
    for (row, demands) in [(qa(), true), (math(), false)] {
        let (_, script) = run(row, "Custom -> AnswerGenerate -> Verify", &[]);
        assert!(
            script.requests.borrow().iter().all(|(it, _)| it.contains("1 to 5 words") == demands)
        );
    }
}

#[test]
fn programmer_makes_three_attempts_and_is_shown_each_error() {
    let broken = ("Programmer", "```python\ndef solve(:\n```");
    let (state, script) =
        run(math(), "Programmer", &[broken, broken, ("Programmer", usual("Programmer"))]);
    assert_eq!((state.answer.as_str(), state.error), ("42", None));
    assert!(script.requests_of("Programmer")[1].contains("SyntaxError: oops"));

    let (state, script) = run(math(), "Custom -> Programmer", &[broken]);
    assert_eq!(
        (state.answer.as_str(), state.error.unwrap().as_str()),
        ("", "Programmer: SyntaxError: oops")
    );
    assert_eq!(script.requests_of("Programmer").len(), 3);
}

#[test]
fn test_asks_only_after_a_failure_and_makes_three_repairs() {
    for (first, repair, repairs, check) in [
        (RIGHT, WRONG, 0, "TEST_PASSED"),
        (WRONG, RIGHT, 1, "TEST_PASSED"),
        (WRONG, WRONG, 3, "TEST_FAILED: AssertionError: off"),
    ] {
        let script = Script::but(&[("Programmer", first), ("Test", repair)]);
        let game = Game::built(code(), json!({}), &script, "Programmer -> Test");
        assert_eq!(
            (script.requests_of("Test").len(), game.told("Check").as_str()),
            (repairs, check)
        );
        assert_eq!(game.final_state().answer.contains("# right"), repairs < 3);
    }
}

#[test]
fn only_true_yes_and_1_pass() {
    for (word, passes) in [
        ("true", true),
        (" YES. ", true),
        ("1", true),
        ("false", false),
        ("not true", false),
        ("", false),
    ] {
        let (review, verify) =
            (format!("<review_result>{word}</review_result>."), verdict(word, "low", "1"));
        for (checker, reply) in [("Review", review), ("Verify", verify)] {
            let (_, script) =
                run(math(), &format!("Custom -> {checker} ? Revise : done"), &[(checker, &reply)]);
            assert_eq!(script.requests_of("Revise").is_empty(), passes, "{reply}");
        }
    }
}

#[test]
fn a_confident_verify_replaces_only_nothing_an_error_or_a_negative_number() {
    let table = [
        ("Verify", "", "high", "7", "7"),
        ("Custom -> Verify", " ", "high", "7", "7"),
        ("Custom -> Verify", "-3", "high", "7", "7"),
        ("Custom -> Verify", "-3", "medium", "7", "-3"),
        ("Custom -> Verify", "-3", "high", "-7", "-3"),
        ("Custom -> Verify", "3", "high", "7", "3"),
    ];
    for (dsl, given, confidence, own, answer) in table {
        let (state, _) =
            run(math(), dsl, &[("Custom", given), ("Verify", &verdict("false", confidence, own))]);
        assert_eq!(
            (state.answer.as_str(), state.error),
            (answer, None),
            "{given} {confidence} {own}"
        );
    }
}

#[test]
fn revise_gets_the_last_checkers_feedback() {
    let (_, script) = run(math(), "Custom -> Verify -> Review -> Revise", &[]);
    assert!(script.requests_of("Revise")[0].contains("Feedback from Review:\nFINE"));
}

#[test]
fn sc_ensemble_takes_the_named_candidate_or_else_the_first() {
    let long = "y".repeat(3000);
    for (letter, answer) in
        [("b", &*long), ("Candidate B", &long), ("C", "THE PLAN"), ("Both", "THE PLAN")]
    {
        let reply = format!("<solution_letter>{letter}</solution_letter>");
        let (state, script) = run(
            math(),
            "[Plan, Custom] -> ScEnsemble",
            &[("Custom", &long), ("ScEnsemble", &reply)],
        );
        assert_eq!(state.answer, answer);
        assert!(!script.requests_of("ScEnsemble")[0].contains(&long[..2001]));
    }
    assert_eq!(run(math(), "Custom -> ScEnsemble", &[]).1.askers(), ["Custom"]);
}

#[test]
fn aggregate_asks_unless_a_plain_number_leads_with_two_votes() {
    for (votes, answer) in
        [("7 8 7.0 x", "7"), ("7 8 7 8", "42"), ("7 8 9 x", "42"), ("x x 7 8", "42")]
    {
        let replies: Vec<_> = votes.split(' ').map(|vote| ("Custom", vote)).collect();
        let (state, _) = run(math(), "[Custom, Custom, Custom, Custom] -> Aggregate", &replies);
        assert_eq!(state.answer, answer, "{votes}");
    }
}

#[test]
fn a_coding_tasks_result_is_its_latest_code() {
    let (state, _) = run(code(), "Programmer -> Custom -> Format", &[("Programmer", RIGHT)]);
    assert!(state.answer.contains("# right"));
    let revised = format!("<solution>{OVERFIT}</solution>");
    let (state, _) = run(
        code(),
        "Programmer -> Revise -> Format",
        &[("Programmer", RIGHT), ("Revise", &revised)],
    );
    assert!(state.answer.starts_with("def double") && state.answer.contains("# public"));
}
