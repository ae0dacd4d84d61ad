"""Answers for `LlmServer` that behave as particular servers do, after their source or their errors."""

from support.binary import Json
from support.llm_server import Answer, Status, prompt_of

OPENAI_FIELDS = {"model", "messages", "temperature", "top_p", "seed", "stop", "tools", "response_format"}
CONTEXT = 100


def openai(efforts: list[str], default: str = "none") -> Answer:
    """A model with these values of `reasoning_effort`. Without any, it is no reasoning model."""

    def answer(request: Json) -> object:
        budget = "max_completion_tokens" if efforts else "max_tokens"
        if efforts and "max_tokens" in request:
            return Status(400, f"Unsupported parameter: 'max_tokens'. Use '{budget}' instead.")
        for field in sorted(request.keys() - OPENAI_FIELDS - {budget}):
            if not efforts:
                return Status(400, f"Unrecognized request argument supplied: {field}")
            if field != "reasoning_effort":
                return Status(400, f"Unknown parameter: '{field}'.")
        effort = request.get("reasoning_effort", default)
        if efforts and effort not in efforts:
            return Status(
                400, f"Unsupported value: 'reasoning_effort' does not support '{effort}' with this model."
            )
        if effort != "none" and (request[budget] < 5 or "hard" in prompt_of(request)):
            return Status(
                400, "Could not finish the message because max_tokens or model output limit was reached."
            )
        return f"effort {effort}"

    return answer


def ollama(can_think: bool) -> Answer:
    """It ignores unknown fields, and a model that can think does so by default."""

    def answer(request: Json) -> object:
        effort = request.get("reasoning_effort")
        if effort not in (None, "none") and not can_think:
            return Status(400, '"scripted" does not support thinking')
        return "on" if can_think and effort != "none" else "off"

    return answer


def deepseek(request: Json) -> object:
    return "off" if request.get("thinking") == {"type": "disabled"} else "on"


def vllm(request: Json) -> object:
    return "on" if request.get("chat_template_kwargs", {}).get("enable_thinking", True) else "off"


def sglang(request: Json) -> object:
    """Replies with its sampling settings, which default to the model's `generation_config.json`."""
    if request.get("top_k") == 0:
        return Status(400, {"object": "error", "message": "top_k must be -1 (disable) or at least 1, got 0."})
    defaults = {"top_k": 20, "min_p": 0.05, "repetition_penalty": 1.1}
    return " ".join(str(request.get(key, value)) for key, value in defaults.items())


def overflow(server: str, tokens: int, budget: int) -> str:
    """How each server says that a prompt and a budget exceed `CONTEXT`."""
    length, room = f"maximum context length is {CONTEXT} tokens", CONTEXT - budget
    match server:
        case "vllm" if room < 0:
            return f"max_tokens={budget} cannot be greater than max_model_len={CONTEXT}."
        case "vllm":
            return f"This model's {length}. However, your prompt contains at least {room + 1} input tokens."
        case "vllm, by characters":
            bound = "more than 0 characters, which is the upper bound for 0 input tokens"
            return f"This model's {length}. However, your prompt contains 500 characters ({bound})."
        case "sglang" if room < 0:
            return f"{budget} is too large.This model supports at most {CONTEXT} completion tokens."
        case "sglang":
            parts = f"{tokens} tokens from the input messages and {budget} tokens for the completion"
            return f"This model's {length}. You requested a total of {tokens + budget} tokens: {parts}."
        case "openrouter":
            parts = f"{tokens - 8} of text input, 8 of tool input, {budget} in the output"
            return f"This endpoint's {length}. You requested about {tokens + budget} tokens ({parts})."
    raise ValueError(server)
