"""Samples replies with the trainer's own sampler. All that we use of TRL's private parts is here."""

from typing import Any


class Sampler:
    """Going through the trainer keeps its temperature, its sharding and its choice of backend."""

    def __init__(self, trainer: Any) -> None:
        self._trainer = trainer
        config = trainer.model.config.get_text_config()
        self.context: int = getattr(config, "max_position_embeddings", None) or 2**31
        if trainer.use_vllm and trainer.vllm_mode == "colocate":
            self.context = trainer.vllm_generation.llm.llm_engine.model_config.max_model_len
        self.budget: int = trainer.max_completion_length or self.context

    def sample(self, prompts: list[list[int]], budget: int) -> tuple[list[list[int]], list[Any]]:
        """The ids, and from vLLM their log-probabilities."""
        self._anyone_samples(True)
        return self._generate(prompts, budget)

    def wait_for_others(self, filler: list[int]) -> None:
        """With sharded weights or a vLLM server, all processes must generate equally often."""
        while self._anyone_samples(False):
            self._generate([filler], 1)

    def _anyone_samples(self, this_one: bool) -> bool:
        import torch

        accelerator = self._trainer.accelerator
        return bool(accelerator.gather(torch.tensor([int(this_one)], device=accelerator.device)).any())

    def _generate(self, prompts: list[list[int]], budget: int) -> tuple[list[list[int]], list[Any]]:
        trainer = self._trainer
        if trainer.use_vllm and trainer.vllm_mode == "server":
            # The first process asks for all of them, so all need its budget.
            budget = self.budget
        holder = trainer.vllm_generation if trainer.use_vllm else trainer.generation_config
        key = "max_completion_length" if trainer.use_vllm else "max_new_tokens"
        usual = getattr(holder, key)
        setattr(holder, key, budget)
        try:
            sampled, logprobs, *_ = trainer._generate_single_turn(prompts, None, {}, 1)
        finally:
            setattr(holder, key, usual)
        return sampled, logprobs or [None] * len(prompts)
