//! Seeded random replies, against the parser, the grammars and whole episodes.

use std::collections::BTreeSet;

use fastrand::Rng;
use regex_syntax::hir::{Class, Hir, HirKind};
use roundpen_sdk::Grammar;

use super::*;
use crate::action::Action;
use crate::grammar;
use crate::markup::Markup;

const PIECES: &str = "<action>|</action>|[action]|[/ACTION]|<think>|</think>|<operator>|</operator>|<operators>|\
    </operators>|<structure>|</structure>|<prompt>|</prompt>|<answer>|</answer>|<target>|</target>|<count>|</count>|\
    <position>|</position>|add|loop|finish|Plan|Verify|node_0|-1|1e999|NaN|<|[|</|>|,| |\r\n|```|\0|İ|ß|🙂|\u{202e}";

/// A random text that matches.
fn draw(pattern: &Hir, rng: &mut Rng) -> String {
    match pattern.kind() {
        HirKind::Empty | HirKind::Look(_) => String::new(),
        HirKind::Literal(literal) => String::from_utf8(literal.0.to_vec()).unwrap(),
        HirKind::Class(Class::Unicode(class)) => {
            let range = *rng.choice(class.ranges()).unwrap();
            rng.char(range.start()..=range.end()).into()
        }
        HirKind::Class(Class::Bytes(_)) => unreachable!(),
        HirKind::Capture(group) => draw(&group.sub, rng),
        HirKind::Repetition(repeat) => {
            (0..rng.u32(repeat.min..=repeat.max.unwrap())).map(|_| draw(&repeat.sub, rng)).collect()
        }
        HirKind::Concat(parts) => parts.iter().map(|part| draw(part, rng)).collect(),
        HirKind::Alternation(choices) => draw(rng.choice(choices).unwrap(), rng),
    }
}

fn pattern(grammar: &Grammar) -> Hir {
    let Grammar::Regex(regex) = grammar else { unreachable!() };
    regex_syntax::parse(regex).unwrap()
}

/// An action with up to four random splices.
fn damaged(actions: &Hir, rng: &mut Rng) -> String {
    let (mut text, pieces) = (draw(actions, rng), Vec::from_iter(PIECES.split('|')));
    for _ in 0..rng.usize(..5) {
        let start = text.floor_char_boundary(rng.usize(..=text.len()));
        let end = text.floor_char_boundary(start + rng.usize(..3) * rng.usize(..20));
        let soup: String = (0..rng.usize(..6)).map(|_| *rng.choice(&pieces).unwrap()).collect();
        text.replace_range(start..end, &soup);
    }
    text
}

#[test]
fn any_text_gives_short_feedback_or_an_action_that_survives_json() {
    let (mut rng, actions) = (Rng::with_seed(1), pattern(&grammar::general()));
    let mut valid = 0;
    for _ in 0..10_000 {
        let text = damaged(&actions, &mut rng);
        assert!(Markup::read(&text).prompt().len() <= text.len());
        match parse(&text) {
            Ok(action) => {
                assert_eq!(
                    Action::from_json(&json!(action), &Wording::default()),
                    Ok(action),
                    "{text:?}"
                );
                valid += 1;
            }
            Err(feedback) => assert!((1..300).contains(&feedback.chars().count()), "{text:?}"),
        }
    }
    assert!((2000..8000).contains(&valid), "{valid}");
}

#[test]
fn what_the_grammar_allows_is_read_alike_in_a_fence_and_before_another_action() {
    let (mut rng, actions) = (Rng::with_seed(2), pattern(&grammar::general()));
    for _ in 0..2000 {
        let [text, other] = [(); 2].map(|()| draw(&actions, &mut rng));
        let action = parse(&text).expect(&text);
        assert_eq!(parse(&format!("```\n{text}\n```\n{other}")), Ok(action));
    }
}

/// Work that grew with the square of the length would not end.
#[test]
fn a_flood_of_one_piece_is_no_action() {
    for piece in ["<", "<action>", "<prompt>", "<answer>", "</answer>", "[true]", "."] {
        assert!(parse(&piece.repeat(100_000)).is_err());
    }
}

#[test]
fn a_turns_own_grammar_allows_only_edits_that_are_accepted() {
    let mut rng = Rng::with_seed(3);
    let choice = json!({"question": "Which?", "choices": ["this", "that"], "answer": "B"});
    for row in [math(), code(), qa(), choice].iter().cycle().take(16) {
        let written = json!({"constrain": true, "execute_each_step": false});
        let mut game = Game::new(row.clone(), written, &Script::but(&[]));
        while !game.done {
            let own = game.turn.grammar.as_ref().map(|own| draw(&pattern(own), &mut rng));
            let reply = own.unwrap_or_else(|| "Be careful.".into());
            let shown = game.say(&reply);
            assert!(
                !shown.contains("[Status]: Failed") || shown.contains("not a bare"),
                "{reply}\n{shown}"
            );
        }
    }
}

#[test]
fn any_replies_end_within_the_rounds_with_unique_ids_and_a_reward_in_range() {
    let (mut rng, actions) = (Rng::with_seed(4), pattern(&grammar::general()));
    let mut rewards = BTreeSet::new();
    for row in [math(), code(), qa()].iter().cycle().take(90) {
        let written = json!({"ask_prompts": rng.bool(), "compact": rng.bool(), "max_rounds": 40});
        let mut game = Game::new(row.clone(), written, &Script::but(&[]));
        for _ in 0..80 {
            if !game.done {
                let reply =
                    if rng.bool() { damaged(&actions, &mut rng) } else { draw(&actions, &mut rng) };
                game.say(&reply);
            }
        }
        let (graph, reward) = (game.final_state().workflow, game.grade().value);
        let ids: BTreeSet<_> = graph.places().map(|place| graph.id(place)).collect();
        assert!(
            game.done && ids.len() == graph.operators().count() && (-1.0..=1.0).contains(&reward)
        );
        rewards.insert(reward.to_bits());
    }
    assert!(rewards.len() >= 5);
}
