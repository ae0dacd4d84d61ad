use serde_json::{Value, json};

use super::*;

/// The warnings of a run whose lines are those of steps 0, 1 and so on.
fn warnings(lines: impl IntoIterator<Item = Value>) -> Vec<Warning> {
    let mut monitor = HealthMonitor::default();
    let observe = |(step, line): (u64, Value)| monitor.observe(step, line.as_object().unwrap());
    (0..).zip(lines).flat_map(observe).collect()
}

fn kinds(lines: impl IntoIterator<Item = Value>) -> Vec<(u64, WarningKind)> {
    warnings(lines).iter().map(|it| (it.step, it.kind)).collect()
}

#[test]
fn each_threshold_holds_from_both_sides() {
    let cases = [
        ("completions/clipped_ratio", 0.5, 0.51, WarningKind::CutOff),
        ("sampling/sampling_logp_difference/mean", 0.1, 0.11, WarningKind::SamplerGap),
        ("skipped_updates", 0.0, 1.0, WarningKind::SkippedUpdate),
        ("skipped_sequences", 0.0, 1.0, WarningKind::SkippedSequences),
        ("groups/unfilled", 0.0, 1.0, WarningKind::Unfilled),
        ("dropped/too-short", 4.0, 5.0, WarningKind::TooShort),
        ("outcomes/limit", 5.0, 6.0, WarningKind::Unscored),
        ("eval/a/outcomes/failed", 5.0, 6.0, WarningKind::UnscoredInEval),
    ];
    for (name, fine, too_much, kind) in cases {
        let line = |value| json!({"outcomes/scored": 20, "eval/a/outcomes/scored": 20, "frac_reward_zero_std": 0.5, name: value});
        assert_eq!(kinds([line(fine), line(too_much)]), [(1, kind)]);
    }
}

#[test]
fn replies_that_are_meant_to_go_ungraded_are_no_failures() {
    assert_eq!(kinds([json!({"outcomes/limit": 4, "completions/cut_off_ungraded": 4})]), []);
}

#[test]
fn flat_groups_are_no_fault_once_the_task_is_learned() {
    let line = |zero_std: f64, at_max: f64| json!({"outcomes/scored": 8, "frac_reward_zero_std": zero_std, "frac_reward_max": at_max});
    let run = |at_max| [0.5, 1.0, 1.0, 1.0].map(|zero_std| line(zero_std, at_max));
    assert_eq!(kinds(run(1.0)), []);
    assert_eq!(kinds(run(0.0)), [(3, WarningKind::NoGradient)]);
    assert!(warnings([line(1.0, 1.0)])[0].remedy.contains("harder"));
}

/// Twenty steps, with an evaluation of `tasks` tasks at every tenth.
fn run(reward: fn(f64) -> f64, scores: [f64; 3], tasks: u32) -> Vec<Value> {
    let line = |step: usize| match step % 10 {
        0 => json!({
            "reward": (step > 0).then(|| reward(step as f64)),
            "eval/a/correct": scores[step / 10],
            "eval/a/correct_std": 0.5,
            "eval/a/graded_tasks": tasks,
            "eval/a/outcomes/scored": tasks,
        }),
        _ => json!({"reward": reward(step as f64)}),
    };
    (0..=20).map(line).collect()
}

#[test]
fn eval_must_fall_beyond_its_noise_and_reward_must_not() {
    let rising: fn(f64) -> f64 = |step| step / 20.0;
    assert_eq!(kinds(run(rising, [0.5, 0.6, 0.4], 150)), [(20, WarningKind::EvalFalls)]);
    assert_eq!(kinds(run(rising, [0.5, 0.6, 0.4], 20)), []);
    assert_eq!(kinds(run(rising, [0.5, 0.6, 0.59], 1_000_000)), []);
    assert_eq!(kinds(run(rising, [0.2, 0.4, 0.6], 100)), []);
    let sudden = |step| if step < 2.0 { 0.0 } else { 1.0 };
    assert_eq!(kinds(run(sudden, [0.6, 0.3, 0.6], 100)), [(10, WarningKind::EvalFalls)]);
    assert_eq!(kinds(run(|step| -step, [0.5, 0.6, 0.4], 150)), []);
    let [warning] = &warnings(run(|_| 0.1, [0.5, 0.6, 0.4], 150))[..] else { panic!("one is due") };
    assert_eq!(
        warning.finding,
        "reward holds while eval falls: `eval/a/correct` went from 0.600 at step 10 to 0.400 at step 20, and the mean `reward` from 0.100 in steps 6–15 to 0.100 in steps 16–20"
    );
}

/// How many of 100 runs warn. The reward levels off at step 10, and 200 tasks are drawn for each evaluation.
fn noisy_runs_that_warn(every: usize, score: fn(u32) -> f64) -> usize {
    let mut state = 1u64;
    let mut uniform = || {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 11) as f64 / (1u64 << 53) as f64
    };
    let mut line = |step: u32| {
        let reward = (0.3 + 0.06 * f64::from(step)).min(0.9) + 0.2 * (uniform() - 0.5);
        if !(0..=step).step_by(every).any(|it| it == step) {
            return json!({"reward": reward});
        }
        let share = (0..200).filter(|_| uniform() < score(step)).count() as f64 / 200.0;
        let deviation = (share * (1.0 - share)).sqrt();
        json!({"reward": reward, "eval/correct": share, "eval/correct_std": deviation, "eval/graded_tasks": 200})
    };
    (0..100).filter(|_| !warnings((0..=100).map(&mut line)).is_empty()).count()
}

#[test]
fn a_hack_after_the_reward_has_levelled_off_is_told_from_noise() {
    let hacked = |step| match step {
        0 => 0.4,
        25 => 0.7,
        _ => 0.1,
    };
    assert_eq!(noisy_runs_that_warn(25, hacked), 100);
    for every in [4, 25] {
        assert!(noisy_runs_that_warn(every, |_| 0.5) <= 2);
    }
}

#[test]
fn errors_of_one_fault_have_one_cause() {
    let faults = [
        [
            "plugin `a`: ValueError: yes (at a.py:3 `f()`)",
            "plugin `a`: ValueError: no: 1 (at a.py:3 `f()`)",
        ],
        [
            "plugin `a`: ValueError: yes (at a.py:4 `f()`)",
            "plugin `a`: ValueError: no (at a.py:4 `f()`)",
        ],
        [
            "plugin `a`: KeyError: yes (at a.py:3 `f()`)",
            "plugin `a`: KeyError: no (at a.py:3 `f()`)",
        ],
        ["plugin `a`: cannot read 'yes' at 1", "plugin `a`: cannot read \"it's\" at 22"],
        ["plugin `b`: cannot read 'yes' at 1", "plugin `b`: cannot read `é` at 1"],
        ["plugin `a`: 3 is too long", "plugin `a`: 40 is too long"],
    ];
    let causes = faults.map(|errors| errors.map(ErrorCause::of));
    for (index, [one, other]) in causes.iter().enumerate() {
        assert_eq!(one, other, "{:?}", faults[index]);
        assert!(causes[..index].iter().all(|[earlier, _]| earlier != one), "{:?}", faults[index]);
    }
}

#[test]
fn an_evaluation_beside_training_counts_for_the_step_that_it_began_at() {
    let mut lines = run(|step| step, [0.5, 0.6, 0.4], 150);
    lines[20]["eval/step"] = 18.into();
    let [warning] = &warnings(lines)[..] else { panic!("one warning is due") };
    let sources: Vec<_> = warning.evidence.iter().map(|it| (&*it.split, it.from, it.to)).collect();
    assert_eq!(sources, [("train", 15, 18), ("a", 18, 18)]);
}
