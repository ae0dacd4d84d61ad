"""Keeps TRL's importance ratio right where vLLM samples from part of the vocabulary.

With `top_p`, `top_k`, `min_p` or a grammar, vLLM's log-probabilities are normalised over each token's
candidates. TRL does the same to its own only for rollouts that it made, since a `rollout_func` cannot
return candidates. So vLLM's are moved to the whole vocabulary instead, which gives the same ratio.
"""

from typing import Any

from roundpen.trl._sampler import Sampler
from roundpen.trl._tokens import Tokens


def over_vocabulary(sampler: Sampler, episodes: list[Tokens]) -> list[list[float | None]]:
    """Each log-probability, plus the log of the mass that the trainer's model gives to its candidates."""
    import torch
    from trl.trainer.utils import pad

    def padded(rows: list[Any], value: int, side: str = "right") -> Any:
        return pad([torch.as_tensor(row) for row in rows], padding_value=value, padding_side=side)

    prompts = padded([it.prompt for it in episodes], -1, "left")
    ids = torch.cat([prompts, padded([it.completion for it in episodes], -1)], 1)
    candidates = padded([padded(it.candidates, -1) for it in episodes], -1)
    masses = sampler.log_masses(ids.clamp(min=0), (ids >= 0).long(), candidates)
    return [
        [
            logprob + mass if is_sampled and logprob is not None else logprob
            for logprob, is_sampled, mass in zip(it.logprobs, it.mask, row, strict=False)
        ]
        for it, row in zip(episodes, masses, strict=True)
    ]
