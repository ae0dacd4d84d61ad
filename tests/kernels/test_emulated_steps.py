"""Whole steps on the CUDA kernels, under the emulator, against PyTorch in f32."""

from dataclasses import asdict

import pytest

from support import reference
from support.binary import metrics, timeless_metrics, traces, write_rows
from support.dropout import with_dropout_of
from support.grammars import MASKED, masks
from support.models import REAL_HEADS
from support.runs import first_moments, train_tiny
from support.trl_loss import trl_loss
from support.vision import VISION_FAMILIES, one_turn, showing, user

EMULATED = "model.kernels=emulated"
FAMILY = "qwen2-64x7"


def assert_matches(run, allowed=None, base=None, is_sampled_alike=True, **options):
    assert reference.ran_on_cuda_kernels(run)
    found = asdict(reference.compare_first_step(run, allowed, base=base, **options))
    found |= reference.sampler_gaps(run, allowed, base)
    assert {name: found[name] for name, bound in reference.IN_BF16.items() if not found[name] <= bound} == {}
    if is_sampled_alike:
        assert metrics(run)[0]["sampling/sampling_logp_difference/mean"] < 0.02


@pytest.fixture
def train(tmp_path, tiny, adapter):
    def train(*settings, family=FAMILY, name="run", **options):
        start = [f"model.adapter={adapter(tiny(family))}"] * ("lora=false" not in settings)
        return train_tiny(tmp_path / name, tiny(family), EMULATED, *start, *settings, **options)

    return train


@pytest.mark.parametrize("family", [*REAL_HEADS, "llama-biased", "qwen2.5-yarn"])
def test_lora(train, family):
    assert_matches(train("env.settings.length=60", family=family))


@pytest.mark.parametrize("family", [*REAL_HEADS, "llama-biased"])
def test_all_weights(train, family):
    assert_matches(train("lora=false", family=family))


@pytest.mark.parametrize("family", [FAMILY, "qwen2.5-yarn"])
def test_4_bits(train, tmp_path, tiny, family):
    run = train("model.quantization=4bit", family=family)
    assert_matches(run, base=reference.rounded_to_4_bits(tiny(family), tmp_path / "rounded"))


def test_dropout(train):
    run = train("lora.dropout=0.3")
    assert_matches(run, is_sampled_alike=False, loss=trl_loss, prepare=with_dropout_of(run))
    assert reference.compare_first_step(run, loss=trl_loss).gradient > 2 * reference.IN_BF16["gradient"]


@pytest.mark.parametrize(
    "term",
    # Heavy, so that the term is a large part of the gradient. KL has none before the first update.
    [["train.beta=30", "train.updates_per_step=2", "train.learning_rate=0.001"], ["train.entropy_coef=2"]],
    ids=["kl", "entropy"],
)
def test_kl_and_entropy(train, term):
    run = train(*term)
    assert_matches(run, loss=trl_loss)
    assert reference.compare_first_step(run).gradient > 2 * reference.IN_BF16["gradient"]


def test_a_grammar(train, tmp_path, tiny, puppet):
    rows = write_rows(tmp_path / "rows.jsonl", [{"turns": [{"messages": [user("A")]}] * 2}])
    run = train(
        "sampling.max_new_tokens=30", env={"plugin": puppet, "data": rows, "grammar": {"regex": MASKED}}
    )
    assert_matches(run, masks(tiny(FAMILY)))


def test_several_turns_in_small_budgets(train, tmp_path, puppet):
    turns = [{"messages": [user(text * 70)], "restart": text == "C"} for text in "ABCD"]
    env = {"plugin": puppet, "data": write_rows(tmp_path / "rows.jsonl", [{"turns": turns}])}
    budgets = ["train.micro_batch_tokens=400", "train.activation_memory=0", "model.kv_cache=700KiB"]
    run = train(*budgets, env=env)
    assert {len(trace["sequences"]) for trace in traces(run)} == {2}
    assert_matches(run)


@pytest.mark.parametrize("family", VISION_FAMILIES)
def test_vision(tmp_path, seeing, adapter, puppet, family):
    later = [{"messages": [user("90x60.png", "or")]}, {"messages": [user("Now", "50x99.png")]}]
    env = showing(
        tmp_path, puppet, [one_turn("333x777.png", "Click"), one_turn("No image"), {"turns": later}]
    )
    settings = [EMULATED, f"model.adapter={adapter(seeing(family))}", "train.max_refill=0"]
    assert_matches(train_tiny(tmp_path, seeing(family), *settings, env=env))


def test_the_sampler_follows_each_update(train, tiny):
    run = train("train.steps=3", "train.checkpoint_every=1")
    episodes = traces(run, step=3)
    before, now = (
        reference.logprob_gaps(
            reference.load(tiny(FAMILY), run / f"checkpoints/step-{step}"), episodes, 0.9
        ).mean()
        for step in (1, 2)
    )
    assert now < reference.IN_BF16["logprob_mean"] < before


@pytest.mark.parametrize("level", ["token", "sequence"])
def test_rounding_between_sampler_and_trainer_clips_nothing(train, level):
    narrow = [f"train.importance_sampling_level={level}", "train.epsilon=1e-5", "env.settings.length=60"]
    [line] = metrics(train(*narrow))
    assert line["sampling/sampling_logp_difference/max"] > 1e-4
    assert line["clip_ratio/region_mean"] == 0


def test_a_step_repeats_to_the_bit_and_recomputing_changes_nothing(train):
    # One reply at a time, since rounding may depend on what is batched together.
    runs = [
        train(
            "model.kv_cache=1",
            "train.steps=2",
            "train.group_size=3",
            f"train.activation_memory={size}",
            name=size,
        )
        for size in ("0", "1GiB")
    ]
    assert timeless_metrics(runs[0]) == timeless_metrics(runs[1])
    assert reference.worst_gap(*map(first_moments, runs)) == 0
