"""Trains a game of three turns with TRL, on a CPU. Run it from the repository's root."""

from peft import LoraConfig
from trl import GRPOConfig, GRPOTrainer

import roundpen.trl

env = roundpen.Env.from_file("examples/market.toml")
rollout = roundpen.trl.RolloutFunc(env)
config = GRPOConfig(
    "runs/trl-market",
    max_steps=10,
    learning_rate=5e-4,
    lr_scheduler_type="constant",
    gradient_accumulation_steps=4,
    max_completion_length=96,
    activation_checkpointing=False,
    use_cpu=True,
    model_init_kwargs={"dtype": "bfloat16"},
    logging_steps=1,
)
GRPOTrainer(
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    args=config,
    rollout_func=rollout,
    reward_funcs=rollout.reward_func,
    train_dataset=rollout.dataset(env.tasks(count=40)),
    peft_config=LoraConfig(r=8, lora_alpha=16, target_modules="all-linear"),
).train()
