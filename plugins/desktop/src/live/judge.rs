//! Asks a vision model whether a screenshot shows a condition.

use roundpen_sdk::llm::{self, Call, Sampling};
use roundpen_sdk::serde_json::Deserializer;
use roundpen_sdk::{Fault, Message, Result, Value, log};

use super::frame::Frame;
use crate::prompt::{system_message, with_screenshot};
use crate::wording::{self, Wording};

pub const MODEL: &str = "judge";
const TOKENS: u64 = 256;
/// For a second try, since some models think although they are told not to.
const MORE_TOKENS: u64 = 4096;

/// A request that is under way.
pub struct Question {
    messages: Vec<Message>,
    call: Call,
}

pub fn ask(wording: &Wording, frame: &Frame, condition: &str) -> Result<Question> {
    let template = wording.template(wording::JUDGE);
    let question = with_screenshot(template, &[("condition", condition)], &frame.png);
    let system = system_message(wording.get(wording::JUDGE_SYSTEM));
    let messages = Vec::from_iter(system.into_iter().chain([question]));
    Ok(Question { call: start(messages.clone(), TOKENS)?, messages })
}

fn start(messages: Vec<Message>, tokens: u64) -> Result<Call> {
    let mut sampling = Sampling::default();
    (sampling.temperature, sampling.max_new_tokens) = (Some(0.1), Some(tokens));
    sampling.thinking = Some(false);
    llm::start(MODEL, messages, &sampling)
}

impl Question {
    pub fn verdict(self) -> Result<bool> {
        if let Some(verdict) = wait(self.call)? {
            return Ok(verdict);
        }
        wait(start(self.messages, MORE_TOKENS)?)?.ok_or_else(|| {
            Fault::Unavailable(format!(
                "the judge gave no verdict in {MORE_TOKENS} tokens; name a model that does not \
                 think in [llm.judge]"
            ))
        })
    }
}

fn wait(call: Call) -> Result<Option<bool>> {
    match call.wait() {
        Ok(reply) => {
            let is_cut_off = reply.extra.get("finish").is_some_and(|finish| finish == "length");
            Ok(read(&reply.answer(), is_cut_off))
        }
        // The policy decides what is on the screen, so a refusal must not spare it a grade.
        Err(Fault::Rejected(why)) => {
            log::warn(format!("the judge refused a screenshot, whose check has not passed: {why}"));
            Ok(Some(false))
        }
        Err(fault) => Err(fault),
    }
}

/// `None` if the verdict is empty, or the reply was cut off before it.
fn read(reply: &str, is_cut_off: bool) -> Option<bool> {
    let in_json = |(at, _)| {
        let object = Deserializer::from_str(&reply[at..]).into_iter::<Value>().next()?.ok()?;
        let mut fields = object.as_object()?.iter();
        fields.find(|(key, _)| key.eq_ignore_ascii_case("verdict")).map(|(_, it)| it.clone())
    };
    if let Some(verdict) = reply.match_indices('{').find_map(in_json) {
        let starts_with_y =
            || Some(verdict.as_str()?.trim().chars().next()?.eq_ignore_ascii_case(&'y'));
        return verdict.as_bool().or_else(starts_with_y);
    }
    let lower = reply.to_lowercase();
    let words = lower.split(|c: char| !c.is_alphanumeric()).filter(|it| !it.is_empty());
    match Vec::from_iter(words.skip_while(|word| *word == "json").take(3))[..] {
        // The budget may have cut the JSON off in its explanation.
        ["verdict", word @ ("yes" | "no"), _] => Some(word == "yes"),
        _ if is_cut_off => None,
        [] | ["verdict"] => None,
        ["verdict", word, ..] | [word, ..] => Some(word == "yes"),
    }
}

#[cfg(test)]
mod tests {
    use super::read;

    #[test]
    fn the_verdict_is_that_of_the_json_or_else_the_first_word() {
        for (reply, passes) in [
            ("```json\n{\"explanation\": \"a {b}\", \"verdict\": \"y\"}\n```", true),
            (r#"YES? {"verdict": "NO", "explanation": "it says {\"verdict\": \"YES\"}"}"#, false),
            (r#"{"verdict": true}"#, true),
            ("Verdict: yes", true),
            ("**Yes**, it is open.", true),
            ("Yesterday's note is open.", false),
            ("No. The screen says YES.", false),
        ] {
            assert_eq!(read(reply, false), Some(passes), "{reply}");
        }
    }

    #[test]
    fn an_empty_or_cut_off_verdict_is_none() {
        for reply in ["", " \n", "```json\n```", r#"{"verdict": ""}"#, r#"{"verdict": null}"#] {
            assert_eq!(read(reply, false), None, "{reply}");
        }
        for (reply, verdict) in [
            (r#"{"verdict": "YES", "explanation": "The window is"#, Some(true)),
            (r#"{"verdict": "NO", "explanation": "The window is"#, Some(false)),
            (r#"{"verdict": "Y"#, None),
            (r#"{"explanation": "The window is"#, None),
            ("No title is visible at first, but", None),
        ] {
            assert_eq!(read(reply, true), verdict, "{reply}");
        }
    }
}
