//! The structure score, the gate and the metrics.

use super::*;

fn grade(written: Value, dsl: &str) -> Grade {
    Game::built(math(), written, &Script::but(&[]), dsl).grade()
}

#[test]
fn the_worked_rewards_hold() {
    let five = "Plan -> [Programmer, Custom] -> Verify -> Format";
    for (dsl, reward) in [("Custom", -1.0), (five, -0.2), (FULL, 1.0)] {
        let grade = grade(json!({}), dsl);
        assert_eq!((grade.value, metric(&grade, "correct")), (reward, Some(1.0)), "{dsl}");
    }
    assert_eq!(
        Game::built(math(), json!({}), &Script::but(&[("Format", "7")]), FULL).grade().value,
        0.0
    );
    assert_eq!(grade(json!({"base_reward": -0.5}), FULL).value, 1.5);
}

#[test]
fn each_term_and_each_structure_is_paid() {
    let table = [
        ("", 0.0),
        ("Custom -> Review", 0.2),
        ("Custom -> Format", 0.2),
        ("Plan -> Custom -> Revise -> Custom -> Revise -> Custom", 0.2),
        ("[Custom, Programmer]", 0.4),
        ("(Revise) * 2", 0.4),
        ("(Revise) * 1", 0.0),
        ("Custom -> (Format) * 3", 0.2),
        ("Custom -> Verify ? Revise : done", 0.6),
    ];
    for (dsl, score) in table {
        assert_eq!(metric(&grade(json!({}), dsl), "structure"), Some(score), "{dsl}");
    }
}

#[test]
fn operators_without_effect_earn_nothing() {
    let table = [
        ("[Custom, Programmer] -> Verify -> Format -> Plan -> Custom", 0.0, 4.0),
        ("Verify -> Format -> [Review, Verify] -> Aggregate -> Custom", 0.0, 5.0),
        ("Custom -> Format -> Format -> Format -> Format -> (Format) * 3", 0.2, 4.0),
        ("Custom -> ScEnsemble -> Aggregate -> (Test) * 2 -> Review -> Review", 0.2, 4.0),
    ];
    for (dsl, score, unused) in table {
        let strict = grade(json!({}), dsl);
        assert_eq!(
            [metric(&strict, "structure"), metric(&strict, "unused_operators")],
            [Some(score), Some(unused)],
            "{dsl}"
        );
        assert!(metric(&grade(json!({"count_unused": true}), dsl), "structure") >= Some(0.8));
    }
}

#[test]
fn the_threshold_and_its_schedule_decide_when_correctness_is_paid() {
    let dsl = "[Custom, Programmer] -> Format";
    assert_eq!([0.6, 0.61].map(|it| grade(json!({"threshold": it}), dsl).value), [0.6, -0.4]);
    let mut game =
        Game::built(math(), json!({"threshold_warmup_steps": 30}), &Script::but(&[]), dsl);
    for (split, step, threshold, reward) in [
        ("train", 0, 0.0, 0.6),
        ("train", 18, 0.6, 0.6),
        ("train", 24, 0.8, -0.4),
        ("train", 99, 1.0, -0.4),
        ("held", 0, 1.0, -0.4),
    ] {
        (game.context.split, game.context.step) = (split.into(), step);
        assert_eq!(
            (metric(&game.grade(), "threshold"), game.grade().value),
            (Some(threshold), reward)
        );
    }
}

#[test]
fn a_setting_that_would_do_nothing_is_refused() {
    assert!(serde_json::from_value::<Settings>(json!({"efficiency_weight": 0.1})).is_err());
    assert_eq!(Settings::default().check(), Ok(()));
    for (name, value) in [
        ("threshold_start", json!(0.5)),
        ("threshold", json!(1.5)),
        ("execute_locked", json!(false)),
        ("max_rounds", json!(0)),
        ("run_timeout", json!("soon")),
        ("execution_timeout", json!(1)),
    ] {
        assert!(settings(json!({name: value})).check().unwrap_err().to_string().contains(name));
    }
}

#[test]
fn the_metrics_describe_the_workflow_and_its_answer() {
    let dsl = "[Custom, Custom] -> Review ? Revise : done";
    let grade = grade(json!({}), dsl);
    let wanted = [
        ("operators", 4.0),
        ("distinct_operators", 3.0),
        ("operator/Custom/count", 2.0),
        ("operator/Custom/share", 0.5),
        ("operator/Plan/count", 0.0),
        ("has_parallel", 1.0),
        ("has_conditional", 1.0),
        ("has_loop", 0.0),
        ("has_checker", 1.0),
        ("has_format", 0.0),
        ("structure", 0.6),
        ("correctness", 1.0),
        ("unlocked", 0.0),
        ("source/gsm8k/accuracy", 1.0),
        ("rounds", 2.0),
    ];
    for (name, value) in wanted {
        assert_eq!(metric(&grade, name), Some(value), "{name}");
    }
    assert!(grade.metrics.contains(&("unique_workflows".into(), Measure::Distinct(dsl.into()))));
}
