"""Peak memory of two training steps by the length of their sequences: ours, our estimate, and PyTorch's.

PyTorch gets the same model, adapter shape and sequences, one at a time, with activation checkpointing.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from comparisons.measure import MODEL, cost
from support.binary import BINARY, metrics, roundpen, traces, write_rows, write_run_file
from support.memory import estimate

REPLY = 16
PEER = """
import sys, torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM
model = AutoModelForCausalLM.from_pretrained(sys.argv[1], dtype=torch.float32)
model.gradient_checkpointing_enable({"use_reentrant": False})
model = get_peft_model(model, LoraConfig(r=16, target_modules="all-linear")).train()
ids, reply = torch.randint(9, 999, (1, int(sys.argv[2]))), int(sys.argv[3])
logits = model(input_ids=ids[:, :-1], logits_to_keep=reply, use_cache=False).logits
torch.nn.functional.cross_entropy(logits[0], ids[0, -reply:]).backward()
torch.optim.AdamW([weight for weight in model.parameters() if weight.requires_grad]).step()
"""


def measure(tokens: int, settings: list[str], folder: Path) -> tuple[float, float]:
    """Each digit is one token. The entropy term trains on both episodes, whatever their rewards."""
    rows = write_rows(folder / "rows.jsonl", [{"question": "7" * (tokens - REPLY), "answer": "7"}])
    run_file = write_run_file(
        folder / "memory.toml",
        model={"name": MODEL, "device": "cpu"},
        sampling={"max_new_tokens": REPLY, "plain": True},
        train={"steps": 2, "prompts_per_step": 1, "group_size": 2, "entropy_coef": 0.01},
        env=[{"plugin": "prompt", "data": rows, "reward": [{"plugin": "qa"}]}],
    )
    expected = estimate(roundpen("train", run_file, *settings, "--dry-run").stderr, "the CPU") / 2**20
    found = cost(BINARY, "train", run_file, *settings, "--out", folder / "run").peak_mib
    longest = max(len(trace["sequences"][0]["tokens"]) for trace in traces(folder / "run"))
    if not (metrics(folder / "run")[0]["grad_norm"] > 0 and tokens - REPLY < longest <= tokens):
        raise SystemExit(f"the step had no gradient, or sequences of {longest} tokens")
    return found, expected


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokens", type=int, nargs="+", default=[512, 5120])
    parser.add_argument(
        "--settings",
        nargs="+",
        default=["", "train.activation_memory=0", "train.activation_memory=0 model.quantization=4bit"],
        help="each is the overrides of one row",
    )
    parser.add_argument("--no-peer", action="store_true")
    arguments = parser.parse_args()
    for tokens in arguments.tokens:
        for settings in arguments.settings:
            with tempfile.TemporaryDirectory() as folder:
                found, expected = measure(tokens, settings.split(), Path(folder))
            figures = f"{found:6.0f} MiB, estimate {expected:6.0f} ({expected / found - 1:+.0%})"
            print(f"{tokens:6} tokens  {figures}  {settings or 'defaults'}", flush=True)
        if not arguments.no_peer:
            theirs = cost(sys.executable, "-c", PEER, MODEL, tokens, REPLY).peak_mib
            print(f"{tokens:6} tokens  {theirs:6.0f} MiB  PyTorch")


if __name__ == "__main__":
    main()
