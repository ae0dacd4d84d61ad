"""Adapters and weights that other programs wrote, against PEFT and transformers."""

import json
import shutil

import pytest
import torch
from peft import LoraConfig, get_peft_model
from safetensors.torch import load_file, save_file

from support import reference
from support.binary import roundpen, traces
from support.runs import train_tiny

HEAD, EMBEDDINGS = "lm_head.weight", "model.embed_tokens.weight"


def with_adapter(base, **options):
    torch.manual_seed(0)
    config = LoraConfig(r=4, lora_alpha=6, target_modules=["q_proj", "down_proj"], **options)
    return get_peft_model(reference.load(base), config)


def trained(model):
    for weight in model.parameters():
        if weight.requires_grad:
            weight.data += 0.1 * torch.randn_like(weight)
    return model


def assert_merges_to(adapter, model, out):
    roundpen("merge", adapter, "-o", out)
    assert reference.worst_gap(reference.load(out).state_dict(), model.merge_and_unload().state_dict()) < 1e-5


@pytest.mark.filterwarnings("ignore:.*eva")
@pytest.mark.parametrize(
    "options",
    [{"init_lora_weights": it} for it in (True, "Gaussian", "eva", "orthogonal", "mica", "nora")]
    + [{"use_rslora": True}, {"layers_to_transform": [0, 1]}, {"use_qalora": True}, {"bias": "none"}],
    ids=str,
)
def test_an_adapter_that_leaves_its_base_alone_is_applied(tmp_path, tiny, options):
    model = trained(with_adapter(tiny(), **options))
    model.save_pretrained(tmp_path / "adapter")
    assert_merges_to(tmp_path / "adapter", model, tmp_path / "out")


@pytest.mark.filterwarnings("ignore:.*changes the base weights")
@pytest.mark.parametrize("init", ["pissa", "pissa_niter_4", "olora"])
def test_an_adapter_that_changes_its_base_is_refused_with_a_remedy_that_works(tmp_path, tiny, init):
    model = with_adapter(tiny(), init_lora_weights=init)
    model.save_pretrained(tmp_path / "initial")
    trained(model).save_pretrained(tmp_path / "adapter")
    log = roundpen("merge", tmp_path / "adapter", "-o", tmp_path / "out", status=2).stderr
    assert f'`init_lora_weights` "{init}" is not supported' in log
    remedy = "path_initial_model_for_weight_conversion"
    assert remedy in log
    model.save_pretrained(tmp_path / "plain", **{remedy: str(tmp_path / "initial")})
    assert_merges_to(tmp_path / "plain", model, tmp_path / "out")


def test_every_variant_of_lora_is_refused_by_name(tmp_path, tiny, adapter):
    fields = LoraConfig.__dataclass_fields__.values()
    changes = [(it.name, {"any": 1}) for it in fields if it.metadata.get("is_lora_variant")]
    assert len(changes) >= 7
    changes += [("init_lora_weights", it) for it in ("corda", "astra", "loftq", "lora_ga", "OLoRA", "new")]
    changes += [("peft_type", "ADALORA"), ("lora_bias", True), ("target_parameters", ["q_proj.weight"])]
    changes += [("rank_pattern", {"q_proj": 2}), ("alpha_pattern", {"q_proj": 2})]
    config = shutil.copytree(adapter(tiny()), tmp_path / "adapter") / "adapter_config.json"
    plain = json.loads(config.read_text())
    for key, value in changes:
        config.write_text(json.dumps(plain | {key: value}))
        log = roundpen("merge", config.parent, "-o", tmp_path / "out", status=2).stderr
        assert f"adapter_config.json: `{key}`" in log
        assert "merge_and_unload" in log


@pytest.mark.filterwarnings("ignore:.*tie")
@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"bias": "all"}, "bias`"),
        ({"modules_to_save": ["lm_head"]}, "lm_head.weight`"),
        ({"trainable_token_indices": [5]}, "trainable_tokens"),
        ({"layers_to_transform": 0}, "`layers_to_transform`"),
    ],
)
def test_an_adapter_with_more_or_fewer_tensors_is_refused(tmp_path, tiny, options, words):
    with_adapter(tiny(), **options).save_pretrained(tmp_path / "adapter")
    log = roundpen("merge", tmp_path / "adapter", "-o", tmp_path / "out", status=2).stderr
    assert words in log
    assert "merge_and_unload" in log


@pytest.mark.filterwarnings("ignore:.*no longer tied")
@pytest.mark.parametrize("head", ["differs", "equal", "equal in another type", "alone"])
def test_a_stored_head_is_tied_as_transformers_ties_it(tmp_path, tiny, adapter, head):
    folder = shutil.copytree(tiny("smollm2"), tmp_path / "model")
    weights = load_file(folder / "model.safetensors")
    table = weights.pop(EMBEDDINGS) if head == "alone" else weights[EMBEDDINGS]
    weights[HEAD] = {"differs": table.flip(0), "equal in another type": table.float()}.get(
        head, table.clone()
    )
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    model, is_tied = reference.load(folder), head != "differs"
    assert (model.lm_head.weight is model.model.embed_tokens.weight) == is_tied

    run = train_tiny(tmp_path, folder, "lora=false")
    assert reference.logprob_gaps(model, traces(run, step=1), 0.9).max() < 1e-3
    assert len({HEAD, EMBEDDINGS} & set(load_file(run / "final/model.safetensors"))) == (1 if is_tied else 2)
    if head != "alone":
        reference.assert_step_matches(run)

    roundpen("merge", adapter(tiny("smollm2")), "--model", folder, "-o", tmp_path / "out")
    wanted = reference.load(folder, adapter(tiny("smollm2"))).merge_and_unload().state_dict()
    merged = reference.load(tmp_path / "out")
    assert reference.worst_gap(merged.state_dict(), wanted) < 1e-6
    assert merged.config.tie_word_embeddings == is_tied
