"""Small runs that give a random model something to learn."""

from pathlib import Path
from typing import Any

from support.binary import Json, roundpen, timeless_metrics, traces, write_run_file

# Any letter of the target earns something, so even random replies differ in reward.
LETTERS: Json = {
    "plugin": "reverse-text",
    "settings": {"length": 12, "examples": 1, "partial_credit": True, "test_set_size": 8},
}
WINDOW: Json = {"plugin": "desktop", "settings": {"tasks": "window", "system": ""}}
# For the desktop, each of whose turns has a screenshot.
FEW_EPISODES = ["train.prompts_per_step=2", "train.group_size=2", "eval.tasks=2"]
# The entropy term gives a gradient even where all rewards are equal.
REGULARISED = ["train.beta=0.3", "train.entropy_coef=0.2"]


def tiny_run_file(folder: Path, model: Path, env: Json = LETTERS) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    return write_run_file(
        folder / "tiny.toml",
        model={"name": model, "device": "cpu"},
        sampling={"max_new_tokens": 10, "temperature": 0.9},
        # With the usual epsilon, a first update is the gradient's sign, which rounding can flip.
        train={
            "steps": 1,
            "prompts_per_step": 3,
            "group_size": 6,
            "learning_rate": 0.01,
            "warmup_steps": 0,
            "adam_epsilon": 1e-4,
            "weight_decay": 0.1,
            "max_grad_norm": 0.5,
        },
        eval={"every": 0},
        env=[env],
    )


def train_tiny(folder: Path, model: Path, *overrides: str, env: Json = LETTERS) -> Path:
    """Trains under `folder`, and gives the run's folder."""
    roundpen("train", tiny_run_file(folder, model, env), *overrides, "--out", folder / "run")
    return folder / "run"


def train_on_server(
    folder: Path, model: Path, server: Any, *overrides: str, status: int = 0, env: Json = LETTERS
) -> str:
    """Trains under `folder` with the replies of `server`, and gives the log."""
    run_file, own = tiny_run_file(folder, model, env), [f"vllm.urls={server.url}", "vllm.retries=1"]
    return roundpen("train", run_file, *own, *overrides, "--out", folder / "run", status=status).stderr


def first_moments(run: Path) -> Any:
    """The optimizer's running mean of the gradients, at the end of a run."""
    from safetensors.torch import load_file

    return load_file(run / "final/optimizer_exp_avg.safetensors")


def assert_same_run(found: Path, wanted: Path) -> None:
    assert timeless_metrics(found) == timeless_metrics(wanted)
    assert traces(found) == traces(wanted)
    for file in ("adapter_model", "optimizer_exp_avg", "optimizer_exp_avg_sq"):
        own, other = (run / f"final/{file}.safetensors" for run in (found, wanted))
        assert own.read_bytes() == other.read_bytes(), file
