"""Rewards and environments for TRL's `GRPOTrainer`. What is not the model's doing gets the reward None."""

from roundpen.trl._reward import dataset, reward_func
from roundpen.trl._rollout import RolloutFunc
from roundpen.trl._tools import environment_factory

__all__ = ["RolloutFunc", "dataset", "environment_factory", "reward_func"]
