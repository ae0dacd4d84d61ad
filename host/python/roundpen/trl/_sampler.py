"""Samples replies with the trainer's own sampler. All that we use of TRL's private parts is here."""

from typing import Any

# For each prompt: the ids, and from vLLM their log-probabilities and any candidates of each.
Drawn = tuple[list[list[int]], list[Any], list[Any]]


class Sampler:
    """Going through the trainer keeps its temperature, its sharding and its choice of backend."""

    def __init__(self, trainer: Any) -> None:
        self._trainer = trainer
        config = trainer.model.config.get_text_config()
        self.context: int = getattr(config, "max_position_embeddings", None) or 2**31
        if trainer.use_vllm and trainer.vllm_mode == "colocate":
            self.context = trainer.vllm_generation.llm.llm_engine.model_config.max_model_len
        self.budget: int = trainer.max_completion_length or self.context
        self.has_candidates = trainer.use_vllm and getattr(
            trainer.vllm_generation, "return_sampling_mask", False
        )

    def sample(self, prompts: list[list[int]], budget: int) -> Drawn:
        self._anyone_samples(True)
        return self._generate(prompts, budget)

    def wait_for_others(self, filler: list[int]) -> None:
        """With sharded weights or a vLLM server, all processes must generate equally often."""
        while self._anyone_samples(False):
            self._generate([filler], 1)

    def log_masses(self, ids: Any, attention_mask: Any, candidates: Any) -> list[list[float]]:
        """The log of the probability that the trainer's model gives to the `candidates` of the last ids."""
        import torch

        trainer, model = self._trainer, self._trainer.model
        ids, attention_mask, candidates = (
            it.to(trainer.accelerator.device) for it in (ids, attention_mask, candidates)
        )
        is_training, args = model.training, trainer.args
        batch_size = args.per_device_train_batch_size if is_training else args.per_device_eval_batch_size
        # Dropout would make the two passes differ.
        model.eval()
        try:
            with torch.no_grad():
                of_all, of_candidates = (
                    trainer._get_per_token_logps_and_entropies(
                        model, ids, attention_mask, candidates.size(1), batch_size, sampling_mask=mask
                    )[0]
                    for mask in (None, candidates)
                )
        finally:
            model.train(is_training)
        return list((of_all - of_candidates).tolist())

    def _anyone_samples(self, this_one: bool) -> bool:
        import torch

        accelerator = self._trainer.accelerator
        return bool(accelerator.gather(torch.tensor([int(this_one)], device=accelerator.device)).any())

    def _generate(self, prompts: list[list[int]], budget: int) -> Drawn:
        trainer = self._trainer
        if trainer.use_vllm and trainer.vllm_mode == "server":
            # The first process asks for all of them, so all need its budget.
            budget = self.budget
        holder = trainer.vllm_generation if trainer.use_vllm else trainer.generation_config
        key = "max_completion_length" if trainer.use_vllm else "max_new_tokens"
        usual = getattr(holder, key)
        setattr(holder, key, budget)
        try:
            sampled, logprobs, *more = trainer._generate_single_turn(prompts, None, {}, 1)
        finally:
            setattr(holder, key, usual)
        nothing = [None] * len(prompts)
        return sampled, logprobs or nothing, more[0] if self.has_candidates else nothing
