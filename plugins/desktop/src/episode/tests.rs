use roundpen_sdk::{Measure, Part, serde_json};

use super::*;

const OK: &str = r#"{"type": "click", "x": 200, "y": 140}"#;
const FIELD: &str = r#"{"type": "click", "x": 400, "y": 160}"#;
const CANCEL: &str = r#"{"type": "click", "x": 220, "y": 100}"#;
const SUBMIT: &str = r#"{"type": "click", "x": 350, "y": 80}"#;
const MISS: &str = "CLICK(x=0.9, y=0.9)";
const TYPE: &str = r#"TYPE(text="a")"#;

fn start(settings: Value, task: Value) -> (Episode, Turn) {
    let task = serde_json::from_str(&task.to_string()).unwrap();
    Episode::start(serde_json::from_value(settings).unwrap(), &Context::new(task)).unwrap()
}

fn mock() -> Value {
    json!({"name": "Send it", "simulated": "mock"})
}

/// Returns replies until the episode ends.
fn play(settings: Value, task: Value, replies: &[&str]) -> Outcome {
    let (mut episode, _) = start(settings, task);
    replies.iter().any(|reply| episode.answer(&Reply::new(reply)).unwrap().done);
    episode.finish().unwrap()
}

fn ending(settings: Value, replies: &[&str]) -> (End, usize) {
    let outcome = play(settings, mock(), replies);
    (outcome.end, outcome.steps)
}

#[test]
fn the_mock_desktop_scores_by_its_table() {
    for (replies, score) in [
        (&[SUBMIT][..], 1.0),
        (&[TYPE, OK], 1.0),
        (&[OK, TYPE], 1.0),
        (&[r#"TYPE(text="")"#, OK], 0.4),
        (&[FIELD], 0.4),
        (&[OK, FIELD, CANCEL], 0.6),
        (&[TYPE], 0.5),
        (&[FIELD, CANCEL, TYPE], 0.7),
        (&[MISS], 0.0),
    ] {
        assert_eq!(play(json!({}), mock(), replies).grade().value, score, "{replies:?}");
    }
}

#[test]
fn two_actions_without_effect_are_stuck_though_the_step_number_changes() {
    assert_eq!(ending(json!({}), &[MISS, OK, OK, MISS, CANCEL]), (End::Stuck, 4));
    assert_eq!(ending(json!({"stuck_threshold": 2}), &[MISS; 20]), (End::Stuck, 1));
    assert_eq!(ending(json!({"stuck_threshold": 0}), &[MISS; 20]), (End::MaxSteps, 15));
}

#[test]
fn waiting_is_not_being_stuck() {
    assert_eq!(ending(json!({}), &["WAIT()", "WAIT()", "WAIT()", "DONE()"]), (End::Done, 3));
}

#[test]
fn the_steps_of_a_task_reach_the_loop() {
    let task = json!({"name": "Send it", "simulated": "mock", "max_steps": 20});
    assert_eq!(play(json!({}), task.clone(), &[TYPE; 30]).steps, 20);
    assert_eq!(play(json!({"max_steps": 2}), task, &[TYPE; 30]).steps, 2);
}

#[test]
fn an_unparsed_reply_is_told_from_done() {
    assert_eq!(ending(json!({}), &[OK, "Hm.", SUBMIT]), (End::Unparsed, 1));
    let metrics = play(json!({}), mock(), &["Hm."]).grade().metrics;
    let of = |name: &str| metrics.iter().find(|(own, _)| own == name).map(|(_, it)| it.clone());
    assert_eq!((of("unparsed"), of("said_done")), (Some(Measure::from(true)), Some(false.into())));
}

#[test]
fn a_reply_one_token_short_of_the_budget_counts_as_truncated() {
    for (tokens, truncated) in [(510, false), (511, true)] {
        let (mut episode, _) = start(json!({}), mock());
        let mut reply = Reply::new("DONE()");
        reply.tokens = tokens;
        episode.answer(&reply).unwrap();
        assert_eq!(episode.finish().unwrap().truncated, truncated);
    }
}

#[test]
fn each_step_is_a_fresh_chat_with_the_picture_first() {
    let (mut episode, first) = start(json!({"history": 1}), mock());
    episode.answer(&Reply::new(OK)).unwrap();
    let turn = episode.answer(&Reply::new(TYPE)).unwrap().next;
    assert_eq!((turn.restart, turn.thinking, turn.messages.len()), (true, Some(false), 2));
    assert!(matches!(turn.messages[1].content[0], Part::Image { .. }));
    assert_ne!(turn.messages[1].content[0], first.messages[1].content[0]);
    assert!(
        turn.messages[1]
            .text()
            .contains("Goal: Send it\nYour last actions:\n2. TYPE(text=\"a\")\n")
    );
}

#[test]
fn every_click_that_is_made_without_looking_earns_the_same() {
    for (settings, blind) in [(json!({}), 1.0), (json!({"partial_credit": true}), 2.0)] {
        for (x, y) in [(0.0, 0.0), (0.5, 0.5), (0.49, 1.0), (1.0, 0.2)] {
            let earned = |place: u32| {
                let task =
                    json!({"name": "Click", "simulated": "window", "variant": 2 * place + 1});
                play(settings.clone(), task, &[&format!("CLICK(x={x}, y={y})")]).score.value
            };
            assert_eq!((0..4).map(earned).sum::<f64>(), blind);
        }
    }
}
