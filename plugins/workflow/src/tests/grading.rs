//! Correctness, and the judge.

use roundpen_sdk::Fault;

use super::*;

fn graded(row: &Value, answer: &str, models: &[&str], script: &Script) -> Result<Grade> {
    let mut rollout = Rollout::of_reply(context(row).task, answer);
    rollout.context.models = models.iter().map(|&name| name.into()).collect();
    reward::score(script, &Settings::default(), &rollout)
}

fn correctness(source: &str, truth: &str, answer: &str) -> f64 {
    let row = json!({"source": source, "problem": "What is it?", "ground_truth": truth});
    let script = Script::but(&[]);
    let grade = graded(&row, answer, &["executor"], &script).unwrap();
    assert_eq!(script.askers(), [""; 0]);
    metric(&grade, "correctness").unwrap()
}

/// The grade, and the judge's requests.
fn judged(row: Value, answer: &str, verdict: &str) -> (Grade, Vec<String>) {
    let script = Script::but(&[("judge", verdict)]);
    (graded(&row, answer, &["judge"], &script).unwrap(), script.requests_of("judge"))
}

#[test]
fn a_math_answer_is_right_in_any_notation() {
    let table = [
        ("So 3 + 4.\n#### 1,234", "The final answer is 1234."),
        ("42", "6 times 7. <answer>42</answer>"),
        (r"\frac{1}{3}", "0.3333"),
        ("0.333", "1/3"),
        ("0.5", "50%"),
        (r"2\pi", "6.2832"),
        (r"\sqrt{2}", "1.4142"),
        ("101_2", "101_{2}"),
        (r"90^\circ", "90"),
        ("x^2+2x+1", "(x+1)^2"),
        (r"\text{East}", "east"),
    ];
    for (truth, answer) in table {
        assert_eq!(correctness("math", truth, answer), 1.0, "{truth}, {answer}");
    }
    for (truth, answer) in
        [("42", ""), ("42", "43"), ("42", "42.002"), ("0.0001", "0.0009"), ("42", "41 or 42")]
    {
        assert_eq!(correctness("other", truth, answer), 0.0, "{truth}, {answer}");
    }
}

#[test]
fn a_question_earns_its_f1() {
    let table = [
        ("France", "Hm.\nAnswer: It is in FRANCE.", 1.0),
        ("UK|Great Britain", "<answer>the great britain</answer>", 1.0),
        ("Eiffel Tower", "tower", 2.0 / 3.0),
        ("France", "Greece", 0.0),
        ("France", "", 0.0),
    ];
    for (truth, answer, f1) in table {
        assert_eq!(correctness("hotpotqa", truth, answer), f1, "{truth}, {answer}");
    }
}

#[test]
fn a_list_of_guesses_earns_nothing() {
    assert_eq!(correctness("squad_v2", "France", "Spain, France, Italy, Peru"), 0.0);
    assert_eq!(run(math(), "[Plan, Custom]", &[]).0.answer, "THE PLAN");
}

#[test]
fn the_judge_sees_the_question_and_its_verdict_is_not_logged_as_f1() {
    let (grade, requests) = judged(qa(), "the French Republic", "CORRECT");
    let found = ["correctness", "source/hotpotqa/f1", "source/hotpotqa/em", "judged"]
        .map(|name| metric(&grade, name));
    assert_eq!(found, [1.0, 0.0, 0.0, 1.0].map(Some));
    for part in ["qa problem", "Where is Lyon?", "France", "French Republic"] {
        assert!(requests[0].contains(part), "{part}");
    }
}

#[test]
fn a_verdict_replaces_the_score_and_without_one_it_stands() {
    for (verdict, score) in [("CORRECT", 1.0), ("INCORRECT", 0.0), ("Hm.", 0.4)] {
        assert_eq!(
            metric(&judged(qa(), "far south of France", verdict).0, "correctness"),
            Some(score)
        );
    }
    assert_eq!(metric(&judged(math(), "41", "CORRECT").0, "correctness"), Some(1.0));
    assert_eq!(metric(&judged(qa(), "CORRECT", "It says CORRECT").0, "correctness"), Some(0.0));
}

#[test]
fn the_judge_is_not_asked_about_a_match_an_empty_answer_or_code() {
    for (row, answer) in [(math(), "42"), (qa(), "southern France"), (qa(), " "), (code(), WRONG)] {
        assert_eq!(judged(row, answer, "CORRECT").1, [""; 0]);
    }
}

#[test]
fn a_judge_that_is_down_gives_no_grade() {
    let outage = Fault::Unavailable("down".into());
    let down = Script::new(|_| Err(Fault::Unavailable("down".into())));
    assert_eq!(graded(&qa(), "Spain", &["judge"], &down), Err(outage));
}

#[test]
fn code_is_graded_by_the_hidden_tests() {
    for (reply, passes) in [(RIGHT, 1.0), (OVERFIT, 0.0)] {
        let game = Game::built(
            code(),
            json!({}),
            &Script::but(&[("Programmer", reply)]),
            "Programmer -> Test",
        );
        assert_eq!(game.told("Check"), "TEST_PASSED");
        assert_eq!(metric(&game.grade(), "source/humaneval/pass@1"), Some(passes));
    }
}

#[test]
fn code_without_tests_earns_half_if_it_compiles() {
    assert_eq!(
        [WRONG, "def double(:"].map(|reply| correctness("code_exercises", "pass", reply)),
        [0.5, 0.0]
    );
}

#[test]
fn an_answer_that_the_budget_cut_is_not_completed() {
    let script = Script::new(|_| {
        let mut reply = Message::assistant("The answer is France");
        reply.extra.insert("finish".into(), "length".into());
        Ok(reply)
    });
    assert_eq!(
        metric(&Game::built(qa(), json!({}), &script, "Custom").grade(), "correctness"),
        Some(0.0)
    );
}
