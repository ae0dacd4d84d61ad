//! What the policy is shown, and the grammar of the replies that it is asked for.

use roundpen_sdk::{Grammar, Message, Part, Turn};

use crate::action::{Action, Verb};
use crate::settings::Settings;

/// A fresh chat.
pub fn turn(settings: &Settings, goal: &str, png: Vec<u8>, taken: &[Action]) -> Turn {
    let mut text = format!("Goal: {goal}\n");
    let first = taken.len().saturating_sub(settings.history);
    if first < taken.len() {
        text += "Your last actions:\n";
        for (index, action) in taken.iter().enumerate().skip(first) {
            text += &format!("{}. {action}\n", index + 1);
        }
    }
    text += &match offered(settings)[..] {
        _ if settings.thought => {
            "What is your next action? Write a `Thought:` line, then an `Action:` line.".into()
        }
        [only] => format!("Answer with {}.", form(only).0),
        _ => "What is your next action? Write only the action.".into(),
    };
    let system = settings.system.clone().unwrap_or_else(|| system(settings));
    let system = (!system.trim().is_empty()).then(|| Message::system(system));
    let mut turn = Turn::new(system.into_iter().chain([with_screenshot(png, text)]));
    (turn.restart, turn.thinking) = (true, Some(false));
    turn.grammar = settings.constrained_decoding.then(|| grammar(settings));
    turn
}

pub fn with_screenshot(png: Vec<u8>, text: String) -> Message {
    let mut message = Message::user(text);
    message.content.insert(0, Part::Image { media_type: "image/png".into(), bytes: png });
    message
}

fn offered(settings: &Settings) -> Vec<Verb> {
    Verb::ALL.into_iter().filter(|verb| settings.actions.contains(verb)).collect()
}

fn system(settings: &Settings) -> String {
    let digits = ["one decimal", "two decimals", "three decimals", "four decimals"];
    let mut text = format!(
        "You operate a computer through its screen. Look at the screenshot, and choose the one \
         action that brings the goal closer.\n\
         X and Y are fractions of the screen with {}: 0 is the left or top edge, and 1 the right or \
         bottom edge. Aim at the centre of an element.\n\nActions:\n",
        digits[usize::from(settings.decimals) - 1]
    );
    for (call, meaning) in offered(settings).into_iter().map(form) {
        text += &format!("{call} {meaning}\n");
    }
    text + if settings.thought {
        "\nReply in two lines:\nThought: <what you see, and what to do about it>\nAction: <one action>"
    } else {
        "\nReply with one action, and nothing else."
    }
}

fn form(verb: Verb) -> (&'static str, &'static str) {
    match verb {
        Verb::Click => ("CLICK(x=X, y=Y)", "clicks there"),
        Verb::DoubleClick => ("DOUBLE_CLICK(x=X, y=Y)", "clicks twice"),
        Verb::RightClick => ("RIGHT_CLICK(x=X, y=Y)", "opens a context menu"),
        Verb::Type => (r#"TYPE(text="...")"#, r#"types; write \" for a quote"#),
        Verb::Key => (r#"KEY(key="ctrl+s")"#, "presses a key, such as enter, or several together"),
        Verb::Scroll => (r#"SCROLL(direction="down")"#, "scrolls up or down"),
        Verb::Wait => ("WAIT()", "lets a second pass"),
        Verb::Done => ("DONE()", "says that the goal is reached"),
    }
}

/// The parser reads every reply that matches.
pub fn grammar(settings: &Settings) -> Grammar {
    let point = format!(r"x=0\.[0-9]{{{0}}}, y=0\.[0-9]{{{0}}}", settings.decimals);
    let call = |verb: Verb| {
        let arguments = match verb {
            Verb::Click | Verb::DoubleClick | Verb::RightClick => &point,
            Verb::Type => r#"text="([^"\\]|\\[^\n])*""#,
            Verb::Key => r#"key="([^"\\\n]|\\[^\n])+""#,
            Verb::Scroll => r#"direction="(up|down)""#,
            Verb::Wait | Verb::Done => "",
        };
        format!(r"{}\({arguments}\)", verb.name())
    };
    let calls: Vec<_> = offered(settings).into_iter().map(call).collect();
    let thought = if settings.thought { r"Thought: [^\n]+\nAction: " } else { "" };
    Grammar::Regex(format!("{thought}({})", calls.join("|")))
}
