"""Vision models against transformers: token ids, log-probabilities and gradients."""

import json
import re
import shutil
from pathlib import Path

import pytest
import torch
import trl
from PIL import Image
from safetensors.torch import load_file, save_file
from transformers import AutoProcessor

from support import reference
from support.binary import metrics, prompt_ids, roundpen, timeless_metrics, traces
from support.runs import tiny_run_file, train_tiny
from support.vision import VISION_FAMILIES, one_turn, screenshot, showing, user

SIZES = ["1920x1200", "1280x720", "333x777", "72x72", "601x35", "9x5"]
CONVERSATION = [
    {"messages": [{"role": "system", "content": "Be brief."}, user("90x60.png", "or", "50x99.png", "?")]},
    {"messages": [{"role": "user", "content": "And?"}]},
    {"messages": [user("Now", "90x60-1.png", "90x60.png")]},
    {"messages": [user("50x99.png", "Anew")], "restart": True},
]


def wanted_ids(run, messages, **options):
    """What transformers makes of a trace's messages."""

    def with_files(content):
        parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
        return [
            {"type": "image", "path": reference.image_file(run, part)} if "sha256" in part else part
            for part in parts
        ]

    model = reference.settings_of(run)["model"]
    chat = [message | {"content": with_files(message["content"])} for message in messages]
    return AutoProcessor.from_pretrained(model["name"]).apply_chat_template(
        chat,
        add_generation_prompt=True,
        tokenize=True,
        return_dict=True,
        processor_kwargs=reference.image_options(model),
        **options,
    )["input_ids"][0]


def assert_agrees(run, tolerance=1e-3, **options):
    """Checks the first prompt of each group, and the log-probabilities of one of its episodes."""
    model = reference.settings_of(run)["model"]
    episodes = reference.with_pixels(run, traces(run, sample=0))
    for episode in episodes:
        assert episode["outcome"] == "scored", episode["error"]
        shown = episode["messages"][: episode["turns"][0]["reply"]]
        assert prompt_ids(episode["sequences"][0]) == list(wanted_ids(run, shown, **options))
    gaps = reference.logprob_gaps(reference.load(model["name"], model.get("adapter")), episodes, 0.9)
    assert gaps.max() < tolerance
    return episodes


@pytest.fixture
def train(tmp_path, puppet):
    """Trains for one step on all of the tasks, and gives the run's folder."""

    def train(model, tasks, *overrides, name="run"):
        sizes = f"train.prompts_per_step={len(tasks)}", "train.group_size=4", "train.max_refill=0"
        return train_tiny(tmp_path / name, model, *sizes, *overrides, env=showing(tmp_path, puppet, tasks))

    return train


def test_smolvlm_with_real_weights_matches_transformers(train):
    tasks = [one_turn(f"{size}.png", "Where is Save 3?") for size in ("1920x1200", "800x600", "333x777")]
    run = train("HuggingFaceTB/SmolVLM-256M-Instruct", tasks, "model.images.longest_edge=512")
    for episode in assert_agrees(run, 0.01):
        assert prompt_ids(episode["sequences"][0]).count(49190) == 64
    # The trainer's one batch of all three gives what the sampler gave.
    assert metrics(run)[0]["sampling/sampling_logp_difference/max"] == 0


@pytest.mark.parametrize("kernels", ["auto", "portable"])
@pytest.mark.parametrize("family", VISION_FAMILIES)
def test_a_step_on_screenshots_of_many_sizes_matches_pytorch(train, seeing, adapter, family, kernels):
    model = seeing(family)
    # The last has the same token ids as the fourth, and so must not share its prefix.
    tasks = [one_turn(f"{size}.png", "Click") for size in [*SIZES, "72x72-1"]]
    tasks += [{"turns": CONVERSATION}, one_turn("No image")]
    run = train(model, tasks, f"model.adapter={adapter(model)}", f"model.kernels={kernels}")
    assert len(assert_agrees(run)) == len(tasks)
    gaps = reference.compare_first_step(run)
    assert gaps.loss < 1e-5
    assert gaps.grad_norm < 1e-4
    assert gaps.gradient < 2e-4


@pytest.mark.parametrize("family", VISION_FAMILIES)
def test_later_turns_append_their_images_as_transformers_would(tmp_path, play, seeing, puppet, family):
    env = showing(tmp_path, puppet, [{"turns": CONVERSATION}])
    run = tmp_path / "run"
    (run / "images").mkdir(parents=True)
    run_file = tiny_run_file(tmp_path, seeing(family), env)
    shutil.copy(run_file, run / "run.toml")
    replies = tmp_path / "replies.jsonl"
    replies.write_text('"One"\n"Two"\n"Three"\n"Four"\n')
    trace = json.loads(roundpen("play", run_file, "--replies", replies, "--tokens").stdout)
    for path in tmp_path.glob("*.png"):
        shutil.copy(path, run / f"images/{reference.sha256(path)}.png")
    first, second = trace["sequences"]
    assert first["tokens"][: -len("Three") - 1] == list(wanted_ids(run, trace["messages"][:6]))
    assert prompt_ids(second) == list(wanted_ids(run, trace["messages"][7:8]))
    assert [len(sequence["images"]) for sequence in (first, second)] == [4, 1]


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("smolvlm", ["split=false"]),
        ("smolvlm", ["longest_edge=500"]),
        ("qwen2.5-vl", ["min_pixels=20000", "max_pixels=30000"]),
    ],
)
def test_the_run_file_sets_the_processors_options(train, seeing, family, settings):
    tasks = [one_turn("1280x720.png"), one_turn("30x50.png")]
    assert_agrees(train(seeing(family), tasks, *(f"model.images.{setting}" for setting in settings)))


def test_every_kind_of_file_is_read_as_transformers_reads_it(tmp_path, train, seeing):
    image = screenshot(120, 80)
    clear = image.copy()
    clear.putalpha(Image.linear_gradient("L").resize(image.size))
    turned = Image.Exif()
    turned[0x0112] = 6
    clear.save(tmp_path / "clear.png")
    image.convert("L").save(tmp_path / "grey.png")
    image.convert("1").save(tmp_path / "bits.png")
    image.convert("P").save(tmp_path / "palette.png", transparency=0)
    image.save(tmp_path / "turned.png", exif=turned)
    image.save(tmp_path / "exact.webp", lossless=True)
    tasks = [one_turn(path.name) for path in sorted(tmp_path.iterdir())]
    assert_agrees(train(seeing("qwen2.5-vl"), tasks))
    # JPEG decoders may differ by a level or two.
    image.save(tmp_path / "photo.jpg", exif=turned)
    assert_agrees(train(seeing("qwen2.5-vl"), [one_turn("photo.jpg")], name="jpeg"), 0.1)


def test_qwens_own_template_and_older_files_mean_the_same(tmp_path, train, seeing):
    """Its releases have a flat config.json, and the processor and template in files of their own."""
    new = seeing("qwen2.5-vl")
    old = shutil.copytree(new, tmp_path / "old")
    template = Path(trl.__file__).parent / "chat_templates/qwen2_5_vl.jinja"
    config = json.loads((old / "config.json").read_text())
    config = config.pop("text_config") | config
    rope = config.pop("rope_parameters")
    scaling = {"type": "mrope", "mrope_section": rope["mrope_section"]}
    files = {
        "config.json": config | {"rope_theta": rope["rope_theta"], "rope_scaling": scaling},
        "preprocessor_config.json": {"min_pixels": 56 * 56, "max_pixels": 80 * 28 * 28},
        "chat_template.json": {"chat_template": template.read_text()},
    }
    for name in ("processor_config.json", "chat_template.jinja"):
        (old / name).unlink()
    for name, value in files.items():
        (old / name).write_text(json.dumps(value))
    tasks = [one_turn("640x480.png", "Click")]
    run = train(new, tasks, f"model.chat_template={template}")
    assert_agrees(run, chat_template=template.read_text())
    assert traces(train(old, tasks, name="from-old")) == traces(run)


@pytest.mark.parametrize("family", VISION_FAMILIES)
def test_peft_loads_the_adapter_into_the_language_part_alone(tmp_path, train, seeing, family):
    model = seeing(family)
    run = train(model, [one_turn("90x60.png", "Click")], "train.steps=3", "train.group_size=8")
    checkpoint = run / "checkpoints/step-3"
    adapted, weights = reference.load(model, checkpoint), checkpoint / "adapter_model.safetensors"
    trained = {name.replace(".default", "") for name, it in adapted.named_parameters() if it.requires_grad}
    assert trained == load_file(weights).keys()
    # Older adapters have no name for the language part.
    stem = re.compile(r"(text|language)_model\.")
    (older := tmp_path / "older").mkdir()
    shutil.copy(checkpoint / "adapter_config.json", older)
    save_file({stem.sub("", name): it for name, it in load_file(weights).items()}, older / weights.name)
    roundpen("eval", run / "run.toml", "--adapter", older, "--out", tmp_path / "eval")
    episodes = reference.with_pixels(tmp_path / "eval", traces(tmp_path / "eval"))
    assert reference.logprob_gaps(adapted, episodes).max() < 1e-3
    assert reference.logprob_gaps(reference.load(model), episodes).max() > 0.02


def test_features_are_computed_once_and_results_depend_on_no_cache(tmp_path, seeing, puppet, monkeypatch):
    tasks = [one_turn("90x60.png", "A"), one_turn("B", "90x60.png"), one_turn("90x60-1.png", "A")]
    run_file = tiny_run_file(tmp_path, seeing("qwen2.5-vl"), showing(tmp_path, puppet, tasks))

    def train(name, *overrides):
        options = "train.steps=3", *overrides, "--out", tmp_path / name, "--verbose"
        return roundpen("train", run_file, *options).stderr.count("computed an image's features")

    assert train("kept") == 2
    monkeypatch.setenv("RAYON_NUM_THREADS", "3")
    assert train("small", "model.images.cache=1", "model.kv_cache=1KiB") > 6
    assert traces(tmp_path / "kept") == traces(tmp_path / "small")
    assert timeless_metrics(tmp_path / "kept") == timeless_metrics(tmp_path / "small")
    assert len(list(tmp_path.glob("kept/images/*"))) == 2


def test_a_prompt_without_a_template_has_its_images_in_place(train, seeing):
    model = seeing("smolvlm")
    run = train(model, [one_turn("See", "90x60.png", "here")], "sampling.plain=true")
    (episode,) = reference.with_pixels(run, traces(run, sample=0))
    image = reference.image_file(run, episode["sequences"][0]["images"][0])
    wanted = AutoProcessor.from_pretrained(model)(text="See<image>here", images=[image])
    assert prompt_ids(episode["sequences"][0]) == list(wanted["input_ids"][0])
    assert reference.logprob_gaps(reference.load(model), [episode], 0.9).max() < 1e-3


def test_a_placeholder_in_a_text_stays_text(train, seeing):
    model = seeing("smolvlm")
    run = train(model, [one_turn("<image>", "72x72.png", "<global-img>")], "model.images.split=false")
    ids, tokenizer = (
        prompt_ids(traces(run)[0]["sequences"][0]),
        AutoProcessor.from_pretrained(model).tokenizer,
    )
    assert [ids.count(it) for it in tokenizer.convert_tokens_to_ids(["<image>", "<global-img>"])] == [9, 1]
    assert tokenizer.decode(ids).count("<image>") == 10
    diagnostics = json.loads((run / "diagnostics.json").read_text())
    assert diagnostics["prompt"].count("<image>") == 2
    assert diagnostics["images"] == [{"mode": "Rgb8", "width": 72, "height": 72}]


def test_a_plugin_shows_an_image_to_the_base_model(tmp_path, seeing, adapter, puppet):
    model = seeing("smolvlm")
    screenshot(200, 100).save(tmp_path / "a.png")
    env = showing(tmp_path, puppet, [{"reset": "show a.png"}])
    env["grants"]["models"] = ["oracle"]
    run = train_tiny(tmp_path, model, f"model.adapter={adapter(model)}", "llm.oracle={}", env=env)

    processor = AutoProcessor.from_pretrained(model)
    chat = [user(str(tmp_path / "a.png"))]
    inputs = processor.apply_chat_template(
        chat, add_generation_prompt=True, tokenize=True, return_dict=True, return_tensors="pt"
    )
    with torch.no_grad():
        written = reference.load(model).generate(**inputs, max_new_tokens=12, do_sample=False)
    ids = written[0, inputs["input_ids"].shape[1] :].tolist()
    reply = traces(run)[0]["model_calls"][0]["reply"]
    assert reply["text"] == processor.decode(ids[:-1] if reply["finish"] == "stop" else ids)
    assert reply["tokens"] == len(ids)
