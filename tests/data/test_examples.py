"""The example run files, with the data sets that they name served by the stand-in for the hub."""

import json
import tomllib

import pytest

from support.binary import ROOT, metrics, read_rows, roundpen, traces
from support.hub import Revision, parquet
from support.llm_server import LlmServer, prompt_of

EXAMPLES = ROOT / "examples"
MATH_SETS = {
    "aime24": ("HuggingFaceH4/aime_2024", "train", "aime24"),
    "math500": ("HuggingFaceH4/MATH-500", "test", "math500"),
    "amc23": ("math-ai/amc23", "test", "amc23"),
    "minerva": ("math-ai/minervamath", "test", "minerva_math"),
    "olympiad": ("math-ai/olympiadbench", "test", "olympiadbench"),
}
SHORT = ["sampling.max_new_tokens=12", "eval.max_new_tokens=4", "eval.tasks=2"]


def publish(hub, name, split, rows):
    hub.sets[name] = {"main": Revision({f"data/{split}-00000-of-00001.parquet": parquet(rows)})}


@pytest.fixture
def math_sets(hub, data):
    for name, split, file in MATH_SETS.values():
        publish(hub, name, split, read_rows(data / f"math/{file}.jsonl")[:30])


def test_eval_prints_a_score_for_each_of_the_five_math_sets(math_sets, tiny):
    found = json.loads(roundpen("eval", EXAMPLES / "math-eval.toml", f"model.name={tiny()}", *SHORT).stdout)
    scores = [found[f"eval/{name}/correct"] for name in MATH_SETS]
    assert [found[f"eval/{name}/graded_tasks"] for name in MATH_SETS] == [2] * 5
    assert found["eval/correct"] == pytest.approx(sum(scores) / 5)


def test_the_published_math_settings_run(tmp_path, hub, math_sets, tiny):
    rows = [{"question": f"{it}+1?", "final_answer": str(it + 1), "r1_solution_1": "…"} for it in range(9)]
    publish(hub, "zwhe99/DeepMath-103K", "train", rows)
    small = ["train.steps=1", "train.prompts_per_step=1", "env.curriculum.start_tokens=11", *SHORT]
    roundpen("train", EXAMPLES / "math-gpu.toml", f"model.name={tiny()}", *small, "--out", tmp_path / "run")
    played = traces(tmp_path / "run", split="train")
    assert len(played) == 4 * 16
    assert {(trace["reward"], trace["limit"]) for trace in played} == {(-1, None), (-1, "tokens")}
    assert list(played[0]["task"]) == ["question", "final_answer"]
    assert played[0]["messages"][0]["content"].endswith("\nAssistant: <think>")
    assert "</answer>" in played[0]["turns"][0]["sampling"]["stop"]


@pytest.mark.parametrize(("example", "held_out"), [("reverse-text-gpu", 100), ("reverse-text", 16)])
def test_the_reversal_examples_run(tmp_path, hub, tiny, example, held_out):
    def row(text):
        prompt = [{"role": "system", "content": "Reverse it."}, {"role": "user", "content": text}]
        target = f"<reversed_text>{text[::-1]}</reversed_text>"
        return {"prompt": prompt, "completion": [{"role": "assistant", "content": target}]}

    publish(hub, "PrimeIntellect/Reverse-Text-SFT", "train", [row(f"text {it}") for it in range(120)])
    small = [f"model.name={tiny()}", "train.steps=1", "train.prompts_per_step=1", *SHORT[:2]]
    roundpen("train", EXAMPLES / f"{example}.toml", *small, "--out", tmp_path / "run")
    line = metrics(tmp_path / "run")[1]
    assert (line["eval/reverse-text/graded_tasks"], line["outcomes/ungradable"]) == (held_out, 0)


def test_the_published_reversal_run_cycles_through_its_rows(tmp_path, hub, tiny):
    rows = [{"text": text, "target": text[::-1]} for text in ["ab", "cd"]]
    publish(hub, "PrimeIntellect/Reverse-Text-SFT", "train", rows)
    small = ["train.steps=5", "train.prompts_per_step=1", "train.group_size=2", "train.max_refill=0"]
    small += [f"model.name={tiny()}", "env.held_out=1", "eval.every=0", SHORT[0]]
    roundpen("train", EXAMPLES / "reverse-text-gpu.toml", *small, "--out", tmp_path / "run")
    # One pass and three retries of the one training row would end at step 4.
    assert {it["step"] for it in traces(tmp_path / "run", split="train")} == {1, 2, 3, 4, 5}


def test_the_gsm8k_example_finds_its_splits(hub, data, tiny):
    files = {"train": "gsm8k_train_2000", "test": "gsm8k_test"}
    shards = {
        f"main/{split}-00000-of-00001.parquet": parquet(read_rows(data / f"math/{file}.jsonl")[:50])
        for split, file in files.items()
    }
    main = {"config_name": "main", "data_files": [{"split": it, "path": f"main/{it}-*"} for it in files]}
    hub.sets["openai/gsm8k"] = {"main": Revision(shards, {"configs": [main, {"config_name": "socratic"}]})}
    done = roundpen("train", EXAMPLES / "gsm8k.toml", f"model.name={tiny()}", "--dry-run")
    [env] = tomllib.loads(done.stdout)["env"]
    assert (env["data"]["split"], env["eval"][0]["data"]["split"]) == ("train", "test")
    assert "warning" not in done.stderr


def test_the_real_model_trains_on_gsm8k(tmp_path, data):
    files = [f"env.data={data}/math/gsm8k_train_2000.jsonl", f"env.eval.data={data}/math/gsm8k_test.jsonl"]
    small = ["train.steps=2", "eval.every=0"]
    roundpen("train", EXAMPLES / "gsm8k.toml", *files, *small, "--out", tmp_path / "run")
    assert any(line["grad_norm"] > 0 for line in metrics(tmp_path / "run"))
    for trace in traces(tmp_path / "run"):
        assert trace["rewards"][0]["detail"]["gold"] == trace["task"]["answer"].split("#### ")[1]


def test_the_published_workflow_settings_run(tmp_path, hub, data, tiny):
    files = {
        "gsm8k": "math/gsm8k_test",
        "math": "math/math500",
        "mbpp": "code/mbpp",
        "humaneval": "code/humaneval",
        "hotpotqa": "qa/hotpotqa_dev_500",
        "squad_v2": "qa/squad_v2_dev_500",
    }
    example = EXAMPLES / "workflow-gpu.toml"
    for source in tomllib.loads(example.read_text())["env"][0]["source"]:
        rows = read_rows(data / f"{files[source['name']]}.jsonl")[:40]
        subset = source["data"].get("subset", "default")
        files_of_split = [{"split": "train", "path": f"{subset}/train-*"}]
        card = {"configs": [{"config_name": subset, "data_files": files_of_split}]}
        shards = {f"{subset}/train-00000-of-00001.parquet": parquet(rows)}
        hub.sets[source["data"]["path"]] = {"main": Revision(shards, card)}
    small = ["train.steps=1", "train.samples_per_source=2", "env.settings.max_rounds=1", "eval.every=0"]
    small += ["sampling.max_new_tokens=2", "env.settings.repair=false", "env.settings.compact=true"]
    with LlmServer(prompt_of, models=["openai/gpt-oss-120b"]) as server:
        urls = [f"llm.{name}.url={server.url}" for name in ("executor", "judge")]
        roundpen("train", example, f"model.name={tiny()}", *small, *urls, "--out", tmp_path / "run")
    scored = traces(tmp_path / "run", outcome="scored")
    types = {trace["source"]: trace["rewards"][0]["detail"]["type"] for trace in scored}
    assert [types[name] for name in files] == ["math", "math", "code", "code", "qa", "qa"]
