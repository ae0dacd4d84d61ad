//! What the policy is shown, and the grammar of the replies that it is asked for.

use roundpen_sdk::{Grammar, Message, Part, Turn};
use roundpen_template::{Text, Values, fill_around};

use crate::action::{Action, Verb};
use crate::settings::Settings;
use crate::wording as w;

/// A step that has been taken.
pub struct PastStep {
    pub action: Action,
    pub reply: String,
}

pub fn turn(
    settings: &Settings,
    goal: &str,
    png: &[u8],
    taken: &[PastStep],
    max_steps: u32,
) -> Turn {
    let wording = &settings.wording;
    let (step, max_steps) = ((taken.len() + 1).to_string(), max_steps.to_string());
    let progress = [("step", &*step), ("max_steps", &max_steps)];
    let history = history(settings, taken, &progress);
    let request = match offered(settings)[..] {
        _ if settings.thought => wording.get(w::REQUEST),
        [only] => wording.fill(w::REQUEST_ONLY_ACTION, &[("call", form(only).0)]),
        _ => wording.get(w::REQUEST_WITHOUT_THOUGHT),
    };
    let values = [&[("goal", goal), ("history", &history), ("request", &request)], &progress[..]];
    let restart = taken.is_empty() || !settings.keep_chat;
    let (system, template) = match restart {
        true => (settings.system.clone().unwrap_or_else(|| rules(settings)), &*settings.template),
        false => (String::new(), wording.template(w::NEXT_STEP)),
    };
    let user = with_screenshot(template, &values.concat(), png);
    let mut turn = Turn::new(system_message(system).into_iter().chain([user]));
    (turn.restart, turn.thinking) = (restart, Some(false));
    turn.grammar = settings.constrained_decoding.then(|| grammar(settings));
    turn
}

fn history(settings: &Settings, taken: &[PastStep], progress: &Values<'_>) -> String {
    let shown = (1..).zip(taken).skip(taken.len().saturating_sub(settings.history));
    let line = |(number, PastStep { action, reply }): (u32, &PastStep)| {
        let rounded = format!("{action:.0$}", settings.decimals.into());
        let (number, action) = (number.to_string(), action.to_string());
        let values =
            [("number", &*number), ("action", &action), ("rounded", &rounded), ("reply", reply)];
        settings.wording.fill(w::PAST_ACTION, &values)
    };
    let lines: Vec<_> = shown.map(line).collect();
    let text = if lines.is_empty() { w::NO_HISTORY } else { w::HISTORY };
    settings.wording.fill(text, &[progress, &[("actions", &lines.concat())]].concat())
}

pub fn system_message(text: String) -> Option<Message> {
    (!text.trim().is_empty()).then(|| Message::system(text))
}

/// A user message with the screenshot at `{image}`, or else first.
pub fn with_screenshot(template: &str, values: &Values<'_>, png: &[u8]) -> Message {
    let mut texts = fill_around(template, w::IMAGE, values);
    if texts.len() == 1 {
        texts.insert(0, String::new());
    }
    let mut message = Message::user("");
    message.content.clear();
    for (at, text) in texts.into_iter().enumerate() {
        let image = || Part::Image { media_type: "image/png".into(), bytes: png.into() };
        message.content.extend((at > 0).then(image));
        message.content.extend((!text.is_empty()).then_some(Part::Text(text)));
    }
    message
}

fn offered(settings: &Settings) -> Vec<Verb> {
    Verb::ALL.into_iter().filter(|verb| settings.actions.contains(verb)).collect()
}

fn rules(settings: &Settings) -> String {
    let wording = &settings.wording;
    let digits = ["one decimal", "two decimals", "three decimals", "four decimals"];
    let line = |(call, text)| wording.fill(text, &[("call", call)]);
    let actions: String = offered(settings).into_iter().map(form).map(line).collect();
    let format = wording.get(if settings.thought { w::FORMAT } else { w::FORMAT_WITHOUT_THOUGHT });
    let decimals = digits[usize::from(settings.decimals) - 1];
    wording.fill(w::RULES, &[("decimals", decimals), ("actions", &actions), ("format", &format)])
}

fn form(verb: Verb) -> (&'static str, &'static Text) {
    match verb {
        Verb::Click => ("CLICK(x=X, y=Y)", w::CLICK),
        Verb::DoubleClick => ("DOUBLE_CLICK(x=X, y=Y)", w::DOUBLE_CLICK),
        Verb::RightClick => ("RIGHT_CLICK(x=X, y=Y)", w::RIGHT_CLICK),
        Verb::Type => (r#"TYPE(text="...")"#, w::TYPE),
        Verb::Key => (r#"KEY(key="ctrl+s")"#, w::KEY),
        Verb::Scroll => (r#"SCROLL(direction="down")"#, w::SCROLL),
        Verb::Wait => ("WAIT()", w::WAIT),
        Verb::Done => ("DONE()", w::DONE),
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
