//! A completion request by token ids, and the checks that its response must pass to be trained on.

use roundpen_core::{Constraint, Grammar, PolicyError, SampleRequest, Sampled};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::endpoint::RequestError;
use crate::grammar;

/// What requests and checks need from the tokenizer.
pub(super) struct TokenizerInfo {
    pub end_tokens: Vec<u32>,
    pub vocabulary: usize,
}

/// Every sampling field is given, since the server fills the others from the model's own defaults.
pub(super) fn request(
    request: &SampleRequest,
    model: &str,
    tokenizer: &TokenizerInfo,
) -> Result<Value, PolicyError> {
    let mut body = json!({
        "model": model,
        "prompt": request.prompt,
        "n": 1,
        "seed": request.seed >> 1,
        "max_tokens": request.budget,
        "temperature": request.temperature,
        "top_p": request.top_p,
        "top_k": request.top_k,
        "min_p": 0,
        "repetition_penalty": 1,
        "stop": request.stop,
        "stop_token_ids": tokenizer.end_tokens,
        "skip_special_tokens": false,
        "logprobs": 0,
        "return_token_ids": true,
    });
    if let Some(Constraint { grammar, after_thinking }) = &request.constraint {
        if *after_thinking {
            let why = "a server cannot hold a reply to a grammar only after its thinking; turn one of the two off, or remove [vllm]";
            return Err(PolicyError::Failed(why.into()));
        }
        body["structured_outputs"] = match grammar {
            Grammar::Regex(regex) => json!({"regex": regex}),
            Grammar::JsonSchema(schema) => json!({"json": schema}),
            Grammar::Lark(lark) => json!({"grammar": lark}),
        };
    }
    Ok(body)
}

pub(super) fn read(
    response: &Value,
    request: &SampleRequest,
    tokenizer: &TokenizerInfo,
) -> Result<Sampled, RequestError> {
    let choice = &response["choices"][0];
    let Some(finish @ ("stop" | "length")) = choice["finish_reason"].as_str() else {
        return Err(RequestError::unavailable("answers without a whole reply"));
    };
    let fatal = |why: &str| Err(RequestError::Fatal { why: why.into(), status: None });
    let ids = |field: &str| Vec::<u32>::deserialize(&choice[field]).ok();
    let (Some(tokens), Ok(logprobs)) =
        (ids("token_ids"), Vec::<f32>::deserialize(&choice["logprobs"]["token_logprobs"]))
    else {
        return fatal(
            "gives no `token_ids` with log-probabilities; use a vLLM that has `return_token_ids`",
        );
    };
    if logprobs.len() != tokens.len() || !(1..=request.budget).contains(&tokens.len()) {
        return Err(RequestError::unavailable(
            "answers with a wrong number of tokens or log-probabilities",
        ));
    }
    if tokens.iter().any(|&token| token as usize >= tokenizer.vocabulary) {
        return fatal("gives tokens that `model.name` does not have; serve that same model");
    }
    if ids("prompt_token_ids").is_some_and(|read| read != request.prompt) {
        return fatal("has changed the prompt's tokens, so its replies cannot be trained on");
    }
    if let (Some(Constraint { grammar, .. }), Some(text)) =
        (&request.constraint, choice["text"].as_str())
        && grammar::violates(grammar, text, finish == "stop" && request.stop.is_empty())
    {
        return fatal("does not hold replies to the grammar; upgrade it, or remove `grammar`");
    }
    // The negative log-probability of the sampled tokens is an unbiased estimate of the entropy.
    let entropy = -logprobs.iter().copied().map(f64::from).sum::<f64>();
    Ok(Sampled { tokens, logprobs, entropy })
}
