//! A server's error response. There is no standard format, so each server's wording is matched here.

use reqwest::StatusCode;
use serde_json::Value;

const TOO_LONG: &[&str] = &[
    "context length",
    "context_length",
    "context size",
    "context window",
    "context limit",
    "maximum model length",
    "cannot be greater than max_model_len",
    "prompt is too long",
    "input is too long",
    "exceeds the maximum number of tokens",
];
const FILTERED: &[&str] =
    &["content_filter", "content_policy", "content filter", "content policy", "invalid_prompt"];
const BUDGET_SPENT: &str = "could not finish the message because max_tokens";

pub(crate) struct ApiError {
    pub message: String,
    /// The message with the error's code, type, parameter and upstream error, in lower case.
    haystack: String,
    too_large: bool,
}

/// The prompt and `max_tokens` exceed the context. A number that the server leaves out is 0.
#[derive(Debug, PartialEq)]
pub(crate) struct ContextOverflow {
    pub tokens: usize,
    pub limit: usize,
    /// Whether `tokens` is the prompt's length. vLLM stops counting it once it is too long.
    pub exact: bool,
}

impl ApiError {
    pub fn parse(status: StatusCode, response: &Value) -> Self {
        let response = response.get(0).unwrap_or(response);
        let error = response.get("error").unwrap_or(response);
        let message = match error.get("message").or(error.get("detail")).unwrap_or(error) {
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        let labels = ["code", "type", "param"].map(|key| error[key].as_str().unwrap_or_default());
        // OpenRouter passes its provider's error on here.
        let upstream = error["metadata"]["raw"].as_str().unwrap_or_default();
        let haystack = format!("{message} {} {upstream}", labels.join(" ")).to_lowercase();
        Self { message, haystack, too_large: status == StatusCode::PAYLOAD_TOO_LARGE }
    }

    pub fn is_content_filter(&self) -> bool {
        FILTERED.iter().any(|mark| self.haystack.contains(mark))
    }

    /// OpenAI's reasoning models answer so when their thinking leaves no token for a reply.
    pub fn is_budget_spent(&self) -> bool {
        self.haystack.contains(BUDGET_SPENT)
    }

    /// Whether the error mentions this field of the request.
    pub fn mentions(&self, field: &str) -> bool {
        self.haystack.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == field)
    }

    pub fn overflow(&self) -> Option<ContextOverflow> {
        // A limit on the reply alone, toward which no token of the prompt counts.
        let reply_limit = (self.number_after(&["supports at most "]))
            .filter(|_| self.haystack.contains(" completion tokens"))
            .or(self.number_after(&[
                "range of max_tokens is [1, ",
                "range of max_tokens should be [1, ",
            ]))
            .or(self.number_before(&[", which is the maximum allowed number of output tokens"]));
        if let Some(limit) = reply_limit {
            return Some(ContextOverflow { tokens: 0, limit, exact: true });
        }
        if !self.too_large && !TOO_LONG.iter().any(|mark| self.haystack.contains(mark)) {
            return None;
        }
        let limit = self.number_after(&[
            "context length is ",
            "context length of ",
            "context length (",
            "context size (",
            "model length of ",
            "tokens > ",
            "max_total_tokens=",
            "max_model_len=",
        ]);
        // OpenRouter counts text, images and tools apart.
        let total = self.number_after(&["requested about "]);
        let without_output = total.zip(self.number_before(&[" in the output"]));
        let tokens = without_output
            .map(|(total, output)| total.saturating_sub(output))
            .or(self.number_before(&[
                " in the messages",
                " in your prompt",
                " in the prompt",
                " input tokens",
                " tokens from the input",
                " tokens > ",
            ]))
            .or(self.number_after(&[
                "resulted in ",
                "request (",
                "input (",
                "input length (",
                "(length ",
            ]));
        Some(ContextOverflow {
            tokens: tokens.unwrap_or_default(),
            limit: limit.unwrap_or_default(),
            exact: tokens.is_some()
                && limit.is_some()
                && !["at least", "upper bound"].iter().any(|it| self.haystack.contains(it)),
        })
    }

    fn number_after(&self, marks: &[&str]) -> Option<usize> {
        let number = |mark| self.haystack.split_once(mark)?.1.split(no_digit).next()?.parse().ok();
        marks.iter().copied().find_map(number)
    }

    fn number_before(&self, marks: &[&str]) -> Option<usize> {
        let number = |mark| self.haystack.split_once(mark)?.0.rsplit(no_digit).next()?.parse().ok();
        marks.iter().copied().find_map(number)
    }
}

fn no_digit(c: char) -> bool {
    !c.is_ascii_digit()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn overflow(message: &str) -> Option<(usize, usize, bool)> {
        let response = json!({"error": {"message": message}});
        let found = ApiError::parse(StatusCode::BAD_REQUEST, &response).overflow()?;
        Some((found.tokens, found.limit, found.exact))
    }

    #[test]
    fn reads_the_lengths_in_each_wording() {
        let however = "This model's maximum context length is 64 tokens. However,";
        for message in [
            format!(
                "{however} you requested 80 tokens (70 in the messages, 10 in the completion)."
            ),
            format!("{however} your messages resulted in 70 tokens."),
            format!("{however} your request has 70 input tokens."),
            "request (70 tokens) exceeds the available context size (64 tokens)".into(),
            format!("{however} you requested about 80 tokens (62 of text input, 8 of tool input, 10 in the output)."),
            "Input length (70 tokens) exceeds the limit. This model's maximum context length is 64 tokens".into(),
            "prompt is too long: 70 tokens > 64 maximum".into(),
        ] {
            assert_eq!(overflow(&message), Some((70, 64, true)), "{message}");
        }
        let bound = format!("{however} your prompt contains at least 55 input tokens");
        assert_eq!(overflow(&bound), Some((55, 64, false)));
        assert_eq!(overflow("The input exceeds the context window."), Some((0, 0, false)));
        for limit in ["max_model_len=64", "max_model_len=max_total_tokens=64"] {
            let message = format!("max_tokens=99 cannot be greater than {limit}. Ask for fewer.");
            assert_eq!(overflow(&message), Some((0, 64, false)));
        }
        for message in [
            "the valid range of max_tokens is [1, 64]",
            "max_tokens: 99 > 64, which is the maximum allowed number of output tokens for it",
        ] {
            assert_eq!(overflow(message), Some((0, 64, true)), "{message}");
        }
        assert_eq!(overflow("temperature must be at most 2"), None);
    }
}
