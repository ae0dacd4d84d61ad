//! A completion request by token ids, and the checks that its response must pass to be trained on.

use roundpen_core::{Constraint, PolicyError, SampleRequest};
use serde::Deserialize;
use serde_json::{Value, json};

use super::BaseModel;
use crate::endpoint::RequestError;
use crate::grammar;

/// vLLM refuses more. The client cuts a reply at the others.
const MAX_STOPS: usize = 4;

/// Every sampling field is given, since the server fills the others from the model's own defaults.
pub(super) fn request(
    request: &SampleRequest,
    served_name: &str,
    model: &BaseModel,
) -> Result<Value, PolicyError> {
    let mut body = json!({
        "model": served_name,
        "prompt": request.prompt,
        "n": 1,
        "seed": request.seed >> 1,
        "max_tokens": request.budget,
        "temperature": request.temperature,
        "top_p": request.top_p,
        "top_k": request.top_k,
        "min_p": 0,
        "repetition_penalty": 1,
        "stop": request.stop[..request.stop.len().min(MAX_STOPS)],
        "stop_token_ids": model.end_tokens,
        "skip_special_tokens": false,
        "logprobs": 0,
        "return_token_ids": true,
    });
    if let Some(Constraint { grammar, after_thinking }) = &request.constraint {
        if *after_thinking {
            let why = "a server cannot hold a reply to a grammar only after its thinking; turn one of the two off, or remove [vllm]";
            return Err(PolicyError::Failed(why.into()));
        }
        // Only vLLM's `guidance` backend masks as the trainer does. Its first choice, xgrammar, allows
        // other white space and any spelling of forced text, but refuses this directive.
        let lark = format!("%llguidance {{}}\n{}", grammar::to_lark(grammar));
        body["structured_outputs"] = json!({"grammar": lark});
    }
    Ok(body)
}

/// The sampled tokens, each with its log-probability.
pub(super) fn read(
    response: &Value,
    request: &SampleRequest,
    model: &BaseModel,
) -> Result<Vec<(u32, f32)>, RequestError> {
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
    if logprobs.iter().any(|&logprob| logprob > 1e-3) {
        return fatal(
            "gives logits for log-probabilities; start it with `--logprobs-mode processed_logprobs`",
        );
    }
    if tokens.iter().any(|&token| token as usize >= model.vocabulary) {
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
    if request.constraint.is_some() && finish == "length" && tokens.len() < request.budget {
        return fatal(&format!(
            "ends replies after {} tokens, and one with a grammar cannot be continued; start it with \
             `--generation-config vllm`, and no `max_new_tokens` in `--override-generation-config`",
            tokens.len()
        ));
    }
    Ok(tokens.into_iter().zip(logprobs).collect())
}
