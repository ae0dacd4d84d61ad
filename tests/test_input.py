"""Wrong input gets one clear message before any work, and untidy input the same result as clean."""

import json
import shutil
import tomllib

import pytest
from wasmtime import wat2wasm

from support.binary import roundpen, write_rows

RUN_FILE = """\
seed = 7

[model]
name = "MODEL"

[train]
steps = 1

[[env]]
plugin = "reverse-text"
settings = { unit = "word" }
"""


@pytest.fixture
def run_file(tmp_path, tiny):
    (tmp_path / "run.toml").write_text(RUN_FILE.replace("MODEL", str(tiny())))
    return tmp_path / "run.toml"


@pytest.fixture
def refuse(tmp_path, run_file):
    def refuse(*overrides):
        done = roundpen("train", run_file, *overrides, "--out", tmp_path / "out", status=2, cwd=tmp_path)
        assert (done.stdout, done.stderr.count("\n"), done.stderr[:7]) == ("", 1, "error: "), done.stderr
        assert not (tmp_path / "out").exists()
        return done.stderr

    return refuse


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("steps", "stesp", "run.toml, line 7: unknown key `stesp`; did you mean `steps`?"),
        ("[train]", "[trian]", "line 6: unknown key `trian`; did you mean `train`?"),
        ("steps", "Steps", "line 7: unknown key `Steps`; did you mean `steps`?"),
        ("settings", "setings", "line 11: unknown key `setings`; did you mean `settings`?"),
        ("settings", "limits = { fule = 1 }\nsettings", "line 11: unknown key `fule`; did you mean `fuel`?"),
        ("unit", "unti", "the settings of reverse-text: unknown key `unti`; did you mean `unit`?"),
        ('"word"', '"words"', "unknown value `words`; did you mean `word`?"),
        ("reverse-text", "reverse_text", "did you mean `reverse-text`?"),
        ("steps = 1", 'steps = "one"', "line 7: `train.steps`: invalid type"),
        ("steps = 1", "steps = 0", "line 7: `train.steps` must be at least 1"),
        ("steps = 1", "steps = = 1", "line 7: `steps = = 1` is not valid TOML"),
        ("seed = 7", "format = 2", "upgrade roundpen"),
    ],
)
def test_a_mistake_in_the_run_file(run_file, refuse, old, new, message):
    run_file.write_text(run_file.read_text().replace(old, new))
    assert message in refuse()


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("train.stesp=2", "the argument `train.stesp=2`: unknown key `stesp`; did you mean `steps`?"),
        ("trian.steps=2", "the argument `trian.steps=2`: unknown key `trian`"),
        ("steps", "key=value"),
        ("train.group_size=1", "at least 2"),
        ("sampling.temperature=0", "nothing is learned"),
        ("model.device=gpu", '"cuda:N"'),
        ("model.device=cuda:0", "--features cuda"),
        ("model.name=./absent", "is not a folder"),
        ("model.name=HuggingFaceTB/SmolLM2-135M-Instrukt", "neither a folder nor on the hub"),
        ("model.adapter=.", "holds no adapter_config.json"),
        ('lora.targets=["q_prj"]', "did you mean `q_proj`?"),
        ("env.plugin=absent.wasm", "absent.wasm: No such file"),
        ("env.plugin=run.toml", "run.toml is not a WebAssembly component"),
        ("env.reward.plugin=prompt", "prompt cannot serve as reward"),
        ("env.sha256=00", "remove that key"),
        ("env.limits.memory=lots", "a size such as"),
        ("env.limits.memory=64KiB", "raise `limits.memory`"),
        ("env.grants.folders.notes=absent", "cannot open the folder"),
        ("env.data=absent.jsonl", "cannot read"),
        ("env.settings.length=41", "more than the 40 of `vocabulary`"),
    ],
)
def test_a_wrong_setting(refuse, override, message):
    assert message in refuse(override)


@pytest.mark.parametrize(
    ("wat", "message"),
    [
        ("(module)", "a core WebAssembly module, not a component"),
        ("(component)", "is no roundpen plugin: it exports nothing"),
        ('(component (instance $i) (export "roundpen:plugin/reward@0.9.0" (instance $i)))', "contract 0.9.0"),
        (
            """(component (instance $i) (export "roundpen:plugin/manifest@0.1.0" (instance $i))
                (export "roundpen:plugin/environment@0.1.0" (instance $i)))""",
            "differ from contract 0.1.0",
        ),
    ],
)
def test_a_plugin_with_the_wrong_exports(tmp_path, refuse, wat, message):
    (tmp_path / "wrong.wasm").write_bytes(wat2wasm(wat))
    assert message in refuse("env.plugin=wrong.wasm")


def test_a_plugin_with_other_types_or_cut_short(tmp_path, refuse, puppet):
    (tmp_path / "wrong.wasm").write_bytes(puppet.read_bytes().replace(b"group-seed", b"group-weed"))
    assert "differ from contract 0.1.0" in refuse("env.plugin=wrong.wasm")
    (tmp_path / "wrong.wasm").write_bytes(puppet.read_bytes()[:9000])
    assert "build it again" in refuse("env.plugin=wrong.wasm")


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("config.json", {"model_type": "gpt2"}, "the architecture `gpt2` is not supported"),
        ("config.json", {"quantization_config": {}}, "quantised weights"),
        ("config.json", {"rope_parameters": {"rope_type": "longrope"}}, "`longrope` is not supported"),
        ("config.json", {"intermediate_size": 64}, "has the shape [100, 72]"),
        ("config.json", {"tie_word_embeddings": False}, "lack `lm_head.weight`"),
        ("model.safetensors", b"cut short", "is damaged"),
        ("model.safetensors", None, "has no model.safetensors"),
        ("tokenizer.json", None, "has no tokenizer.json"),
        ("chat_template.jinja", None, "`model.chat_template`"),
        ("chat_template.jinja", b"{% if %}", "the chat template in"),
    ],
)
def test_a_model_that_cannot_be_run(tmp_path, tiny, refuse, file, change, message):
    path = shutil.copytree(tiny(), tmp_path / "model") / file
    if isinstance(change, dict):
        change = json.dumps(json.loads(path.read_text()) | change).encode()
    path.unlink()
    if change:
        path.write_bytes(change)
    assert message in refuse("model.name=model")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (b'{"prompt": "a"}\n\n{"prompt": \n', "rows.jsonl, line 3: not valid JSON"),
        (b'{"prompt": "a"}\n["a"]\n', "line 2: the row is not a JSON object"),
        (b'{"prompt": "caf\xe9"}\n', "line 1: this is not UTF-8"),
        (b'{"prompt": ' + b"[" * 100_000, "line 1: not valid JSON"),
        (b'{"prompt": "a\tb"}\n', r"write a tab as `\t`"),
        (b"\n", "has no rows"),
        (b'{"query": "a"}\n', "line 1: plugin `prompt`: the row lacks"),
    ],
    ids=range(7),
)
def test_a_wrong_data_file(tmp_path, refuse, puppet, rows, message):
    (tmp_path / "rows.jsonl").write_bytes(rows)
    prompt = ["env.plugin=prompt", "env.settings={}", "env.data=rows.jsonl", f"env.reward.plugin={puppet}"]
    assert message in refuse(*prompt)


def test_prompt_needs_a_reward(refuse):
    assert "add an [[env.reward]] table" in refuse("env.plugin=prompt", "env.settings={}")


@pytest.mark.parametrize("command", ["train", "eval"])
def test_an_existing_folder_is_never_overwritten(tmp_path, run_file, command):
    small = ["sampling.max_new_tokens=2", "eval.tasks=2", "--out", tmp_path / "out"]
    roundpen("train", run_file, *small)

    def contents():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    before = contents()
    assert "never overwritten" in roundpen(command, run_file, *small, status=2).stderr
    assert "never overwritten" in roundpen("train", run_file, "--out", tmp_path, "--resume", status=2).stderr
    assert contents() == before


def test_a_dry_run_writes_nothing_and_reports_unusable_rows(tmp_path, run_file):
    write_rows(tmp_path / "rows.jsonl", [{"text": "a b", "target": "b a"}] * 500 + [{"text": "a"}])
    done = roundpen("train", run_file, "env.data=rows.jsonl", "--dry-run", cwd=tmp_path)
    assert "1 of 501 checked tasks" in done.stderr
    assert "line 501" in done.stderr
    assert len(tomllib.loads(done.stdout)["env"][0]["sha256"]) == 64
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize(
    "save",
    [
        lambda text: b"\xef\xbb\xbf" + text.encode(),
        lambda text: text.replace("\n", "\r\n\r\n").encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("question", "Question").encode(),
    ],
)
def test_files_as_people_save_them_give_the_same_result(tmp_path, run_file, puppet, save):
    rows = write_rows(tmp_path / "rows.jsonl", [{"question": "é?"}, {"question": "Why?"}])
    replies = write_rows(tmp_path / "replies.jsonl", ["So."])
    prompt = ["env.plugin=prompt", "env.settings={}", "env.data=rows.jsonl", f"env.reward.plugin={puppet}"]

    def result():
        trace = json.loads(roundpen("play", run_file, *prompt, "--task", 1, "--replies", replies).stdout)
        return trace["messages"], trace["reward"], roundpen("train", run_file, *prompt, "--dry-run").stdout

    clean = result()
    for path in [run_file, rows, replies]:
        path.write_bytes(save(path.read_text()))
    assert result() == clean


def test_a_block_comment_in_a_list_hides_no_row(tmp_path):
    row = json.dumps({"question": "q", "answer": "a", "completion": "a"})
    (tmp_path / "rows.json").write_text(f"[/* a **/{row}, /*\n{row}\n*/ {row}\n]")
    assert len(roundpen("score", "--reward", "qa", tmp_path / "rows.json").stdout.splitlines()) == 2
