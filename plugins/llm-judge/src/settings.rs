use roundpen_sdk::{Fault, Result};
use roundpen_template::{Wording, placeholders};
use roundpen_verdict::Scale;
use roundpen_verdict::wording::FENCE;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::wording::{FAIL, PASS, TEMPLATE, Texts};

roundpen_defaults::with_defaults! {
    #[derive(Deserialize, JsonSchema, Serialize)]
    #[serde(default, deny_unknown_fields)]
    pub struct Settings {
        /// What a good response is. A row's `rubric` column takes its place.
        pub rubric: String = "The response does what was asked, correctly and completely.".into(),
        /// The column with a reference answer for the judge.
        pub reference: Option<String>,
        /// The judge gives points from 0 to this. With 1 it says pass or fail.
        pub scale: u32 = 1,
        /// What the judge sees of the episode.
        pub show: Show = Show::Prompt,
        /// The most characters of the response, of the conversation before it, and of the reference.
        pub max_chars: usize = 16_000,
        /// The token budget of the judge's reply.
        pub max_new_tokens: u64 = 1024,
        /// The judge's system message.
        pub system: String,
        /// The request to the judge.
        pub template: String = TEMPLATE.into(),
        /// The other fixed texts, by key.
        pub wording: Wording<Texts>,
    }
}

#[derive(Clone, Copy, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Show {
    /// The last reply alone.
    Reply,
    /// The first prompt and the last reply.
    Prompt,
    /// Every message.
    Transcript,
}

impl Settings {
    pub fn check(&self) -> Result<()> {
        self.wording.check()?;
        let [pass, fail] = [PASS, FAIL].map(|text| self.wording.template(text));
        let is_word = |text: &str| !text.is_empty() && text.chars().all(char::is_alphanumeric);
        let fence = self.wording.template(FENCE);
        let rules = [
            (
                placeholders(&self.template).any(|name| name == "response"),
                "`template` must show the judge the reply; add {response}",
            ),
            (placeholders(fence).any(|name| name == "text"), "`wording.fence` needs {text}"),
            (
                is_word(pass) && is_word(fail) && !pass.eq_ignore_ascii_case(fail),
                "`wording.pass` and `wording.fail` must be two different words",
            ),
            (!self.rubric.trim().is_empty(), "`rubric` is empty; say what a good response is"),
            ((1..=100).contains(&self.scale), "`scale` must be from 1 (pass or fail) to 100"),
            (self.max_chars >= 100, "`max_chars` must be at least 100"),
            (self.max_new_tokens >= 16, "`max_new_tokens` must be at least 16, to fit a verdict"),
        ];
        rules
            .iter()
            .find(|(holds, _)| !holds)
            .map_or(Ok(()), |&(_, why)| Err(Fault::Settings(why.into())))
    }

    pub fn verdicts(&self) -> Scale<'_> {
        match self.scale {
            1 => Scale::Words {
                pass: self.wording.template(PASS),
                fail: self.wording.template(FAIL),
            },
            most => Scale::Points(most),
        }
    }
}
