//! Structures, the cache, and failures.

use roundpen_sdk::Fault;

use super::*;

/// An executor that never says the same twice, so that the cache hides no call.
fn counting() -> Script {
    let count = std::cell::Cell::new(0);
    Script::new(move |_| {
        Ok(Message::assistant(format!("reply {}", count.replace(count.get() + 1))))
    })
}

#[test]
fn parallel_branches_share_an_input_and_all_start_before_any_is_waited_for() {
    let (_, script) = run(math(), "Plan -> [Programmer, Custom, Revise]", &[]);
    assert_eq!(
        script.events.borrow()[2..],
        [
            "start Programmer",
            "start Custom",
            "start Revise",
            "wait Programmer",
            "wait Custom",
            "wait Revise"
        ]
    );
    assert!(
        script.requests.borrow()[1..]
            .iter()
            .all(|(it, _)| it.contains("THE PLAN") && !it.contains("42"))
    );
}

#[test]
fn a_failed_branch_leaves_the_others() {
    let (state, _) = run(math(), "[Programmer, Custom] -> ScEnsemble", &[("Programmer", "oops")]);
    assert_eq!((state.answer.as_str(), state.error), ("Six sevens are 42.", None));
}

#[test]
fn a_loop_runs_its_whole_count() {
    let script = counting();
    let game = Game::built(math(), json!({}), &script, "(Revise -> Review) * 10");
    assert_eq!(script.askers(), ["Revise", "Review"].repeat(10));
    assert_eq!(game.final_state().answer, "reply 18");
}

#[test]
fn a_conditional_runs_its_true_branch_if_the_check_fails() {
    let failing = [("Review", "<review_result>false</review_result>")];
    assert_eq!(run(math(), "Custom -> Review ? Revise : Format", &failing).0.answer, "REVISED 42");
    assert_eq!(run(math(), "Custom -> Review ? Revise : Format", &[]).0.answer, "42");
    assert_eq!(run(math(), "Custom -> Review ? Revise : done", &[]).0.answer, "Six sevens are 42.");
}

#[test]
fn aggregate_does_not_override_later_nodes() {
    assert_eq!(run(math(), "[Plan, Custom] -> Aggregate -> Revise", &[]).0.answer, "REVISED 42");
}

#[test]
fn only_steps_whose_input_or_prompt_changed_run_again() {
    let script = counting();
    let mut game = Game::built(math(), json!({}), &script, "Plan -> Custom -> Format");
    game.say("<action>set_prompt</action><target>node_1</target><prompt>Otherwise.</prompt>");
    game.final_state();
    assert_eq!(script.askers(), ["Plan", "Custom", "Format", "Custom", "Format"]);
}

#[test]
fn the_settings_decide_when_a_workflow_runs() {
    let calls = |written: Value, dsl| {
        let script = Script::but(&[]);
        let game = Game::built(math(), written, &script, dsl);
        let before_the_end = script.askers().len();
        game.final_state();
        (before_the_end, script.askers().len())
    };
    assert_eq!(calls(json!({}), "Custom"), (1, 1));
    assert_eq!(calls(json!({"execute_each_step": false}), "Custom"), (0, 1));
    let thrifty = json!({"execute_each_step": false, "execute_locked": false});
    assert_eq!((calls(thrifty.clone(), "Custom"), calls(thrifty, FULL)), ((0, 0), (0, 6)));
}

#[test]
fn an_error_is_a_status_and_not_a_word() {
    let (state, _) = run(qa(), "Custom", &[("Custom", "Error: the trial and error method failed")]);
    assert_eq!(state.error, None);
    let (state, _) = run(qa(), "Custom -> Format", &[("Custom", " ")]);
    assert_eq!((state.answer.as_str(), state.error.is_some()), ("", true));
}

#[test]
fn an_outage_ends_the_episode_and_a_refusal_only_the_step() {
    let game = |fault: Fault| {
        Game::new(math(), json!({"ask_prompts": false}), &Script::new(move |_| Err(fault.clone())))
    };
    let (outage, add) = (Fault::Unavailable("down".into()), &actions("[Custom, Programmer]")[0]);
    assert_eq!(game(outage.clone()).try_say(add), Err(outage));
    assert!(
        game(Fault::Rejected("too long".into()))
            .say(add)
            .contains("[Error]: Custom: the executor refused")
    );
}

#[test]
fn programs_stop_running_when_the_episodes_time_is_used() {
    let script = Script::but(&[("Programmer", "```python\ndef solve(:\n```")]);
    let game = Game::built(
        math(),
        json!({"run_timeout": "1s", "execution_timeout": "2s"}),
        &script,
        "Programmer",
    );
    assert!(game.told("Error").contains("time for running code is used up"));
}
