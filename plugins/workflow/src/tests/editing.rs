//! Actions on the graph, and the prompts that they ask for.

use super::*;

const ADD_CUSTOM: &str = "<action>add</action><operator>Custom</operator>";

fn game() -> (Game, Script) {
    let script = Script::but(&[]);
    (Game::new(math(), json!({}), &script), script)
}

fn built(dsl: &str) -> Game {
    Game::built(math(), json!({}), &Script::but(&[]), dsl)
}

fn delete(target: &str) -> String {
    format!("<action>delete</action><target>{target}</target>")
}

fn modify(target: &str, operator: &str) -> String {
    format!("<action>modify</action><target>{target}</target><operator>{operator}</operator>")
}

fn prompts(game: &Game) -> Vec<String> {
    let steps = game.final_state().workflow.nodes.into_iter().flat_map(|node| node.steps);
    steps.map(|step| step.prompt.unwrap_or_default()).collect()
}

#[test]
fn the_dsl_and_the_ids_show_every_structure() {
    let dsl = "Plan -> [Programmer, Custom] -> Aggregate -> Verify ? Revise : done -> (Review -> Revise) * 2 -> \
               Review ? Revise : Format";
    let graph = built(dsl).final_state().workflow;
    assert_eq!((graph.to_string().as_str(), graph.operators().count()), (dsl, 11));
    assert_eq!(
        Vec::from_iter(graph.places().map(|place| graph.id(place))).join(" ").replace("node_", ""),
        "0 1_p0 1_p1 2 3_cond 3_true 4_l0 4_l1 5_cond 5_true 5_false"
    );
}

#[test]
fn an_id_is_never_given_twice() {
    let mut game = built("Plan -> Custom");
    game.say(&delete("node_0"));
    game.say(ADD_CUSTOM);
    assert_eq!(game.told("Workflow Nodes"), "node_1=Custom, node_2=Custom");
}

#[test]
fn delete_takes_whole_nodes_and_modify_any_operator() {
    let mut game = built("[Programmer, Custom] -> Format");
    for (action, why) in [
        (delete("node_0_p1"), "Delete node_0 as a whole"),
        (delete("node_7"), "No operator has the id"),
        (modify("node_0", "Plan"), "No operator has the id"),
        (modify("node_0_p1", "Aggregate"), "merges a parallel block"),
    ] {
        game.say(&action);
        assert!(game.told("Status") == "Failed" && game.told("Message").contains(why), "{action}");
    }
    game.say(&modify("node_0_p1", "AnswerGenerate"));
    assert_eq!(game.dsl(), "[Programmer, AnswerGenerate] -> Format");
    game.say(&delete("node_0"));
    assert_eq!(game.dsl(), "Format");
}

#[test]
fn a_single_operator_waits_for_its_prompt_and_a_structure_does_not() {
    let (mut game, _) = game();
    game.say(ADD_CUSTOM);
    assert_eq!(game.dsl(), "(empty)");
    game.say("First one.");
    game.say(&modify("node_0", "Plan"));
    assert_eq!(game.dsl(), "Custom");
    game.say("Second one.");
    game.say(&actions("[Custom, Revise]")[0]);
    assert_eq!(
        (game.dsl().as_str(), prompts(&game)[0].as_str()),
        ("Plan -> [Custom, Revise]", "Second one.")
    );
}

#[test]
fn a_prompt_is_its_tag_or_else_the_rest_of_the_reply() {
    for reply in [
        "Use algebra.",
        "Here: <prompt> Use algebra. </prompt> Good?",
        "<action>add</action><operator>Plan</operator>\nUse algebra.",
    ] {
        let (mut game, _) = game();
        game.say(ADD_CUSTOM);
        game.say(reply);
        assert_eq!(prompts(&game), ["Use algebra."]);
    }
}

#[test]
fn a_prompt_that_is_too_short_or_too_long_is_asked_for_again() {
    let (mut game, _) = game();
    game.say(ADD_CUSTOM);
    for reply in ["four", FINISH, ""] {
        assert!(game.say(reply).contains("at least 5 characters"));
    }
    assert!(game.say(&"x".repeat(8001)).contains("at most 8000"));
    game.say("fives");
    assert_eq!(game.told("Round"), "6/20");
}

#[test]
fn an_unknown_operator_is_refused_before_its_prompt() {
    let (mut game, _) = game();
    for action in actions("Guess -> [Custom, Guess]") {
        game.say(&action);
        assert!(game.told("Message").contains("no operator `Guess`") && !game.turn.free_text);
    }
}

#[test]
fn programmer_is_refused_for_multiple_choice() {
    let row = json!({"question": "Which?", "choices": ["this", "that"], "answer": "B"});
    let mut game = Game::built(row, json!({}), &Script::but(&[]), "Custom");
    for action in actions("Programmer -> [Custom, Programmer]")
        .into_iter()
        .chain([modify("node_0", "Programmer")])
    {
        game.say(&action);
        assert!(game.told("Message").contains("not for multiple choice"));
    }
}

#[test]
fn prompts_stay_with_their_steps_through_insertions_and_loops() {
    let (mut game, script) = game();
    let looped = format!("{}<position>0</position>", actions("(AnswerGenerate -> Review) * 2")[0]);
    for reply in [ADD_CUSTOM, "for Custom", &looped, "for AnswerGenerate", "for Review"] {
        game.say(reply);
    }
    game.say("<action>add</action><operator>Plan</operator><position>1</position><prompt>for Plan</prompt>");
    assert_eq!(game.dsl(), "(AnswerGenerate -> Review) * 2 -> Plan -> Custom");
    for (request, _) in script.requests.borrow().iter() {
        assert!(request.contains(&format!("Instruction:\nfor {}\n", asker(request))), "{request}");
    }
}

#[test]
fn an_inline_prompt_is_kept_and_set_prompt_replaces_it() {
    let (mut game, script) = game();
    game.say(&format!("{}<prompt>The first.</prompt>", actions("[Custom, Revise]")[0]));
    assert!(
        game.shown().contains("Operator: Revise") && game.shown().contains("Custom: The first.")
    );
    game.say("The second.");
    game.say("<action>set_prompt</action><target>node_0_p1</target><prompt>The third.</prompt>");
    assert_eq!(prompts(&game), ["The first.", "The third."]);
    assert_eq!(script.askers(), ["Custom", "Revise", "Revise"]);
}

#[test]
fn the_policys_prompts_are_logged_and_can_be_kept_from_the_executor() {
    let script = Script::but(&[]);
    let mut game = Game::new(math(), json!({"use_custom_prompts_in_execution": false}), &script);
    game.say(ADD_CUSTOM);
    game.say("Use algebra.");
    assert!(!script.requests_of("Custom")[0].contains("algebra"));
    let entry = json!({
        "train_step": 1, "source": "gsm8k", "problem_type": "math", "problem_hash": "b94f2fcdc00a",
        "problem_preview": "What is 6 times 7?", "round": 2, "node_id": "node_0", "operator": "Custom",
        "context": "step 1", "prompt": "Use algebra.", "dsl_snapshot": "Custom",
    });
    assert_eq!(game.episode.prompt_log, Some(vec![entry]));
    assert_eq!(Game::new(math(), json!({"log_prompts": 0}), &script).episode.prompt_log, None);
}
