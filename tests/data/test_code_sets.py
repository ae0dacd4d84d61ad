"""The examples that train on code, with the stand-in hub laid out as the real repositories are."""

import json

from support.binary import ROOT, roundpen, traces
from support.contests import RIGHT, cases, livecodebench, table
from support.hub import Revision, parquet


def train(example, model, run, prompts):
    small = [
        "train.steps=1",
        f"train.prompts_per_step={prompts}",
        "train.group_size=2",
        "sampling.max_new_tokens=2",
    ]
    done = roundpen("train", ROOT / f"examples/{example}.toml", f"model.name={model}", *small, "--out", run)
    assert "cannot be used" not in done.stderr
    assert {trace["outcome"] for trace in traces(run)} == {"scored"}
    return done.stderr


def test_livecodebench_trains_by_its_name(tmp_path, hub, tiny):
    names = ["test.jsonl", *(f"test{number}.jsonl" for number in range(2, 7))]
    files = {name: json.dumps(livecodebench(f"Double n, from {name}.")).encode() + b"\n" for name in names}
    others = {"code_generation_lite.py": b"raise SystemExit", "README.md": b"# LiveCodeBench"}
    hub.sets["livecodebench/code_generation_lite"] = {"main": Revision(files | others, {"license": "cc"})}
    train("livecodebench", tiny(), tmp_path / "run", 6)
    prompts = {trace["messages"][0]["content"].split("\n")[0] for trace in traces(tmp_path / "run")}
    assert prompts == {f"Double n, from {name}." for name in names}


def test_the_three_parts_of_deepcoder_train_by_its_name(tmp_path, hub, tiny):
    calls = json.dumps([{"input": "2", "output": "4", "testtype": "functional"}])
    starter = "class Solution:\n    def twice(self, n: int) -> int:\n        "
    lcb = {"starter_code": starter, "tests": calls, "metadata": {"func_name": "twice"}}
    parts = {
        ("codeforces", "test"): {"tests": json.dumps(cases(2))},
        ("lcbv5", "train"): lcb,
        ("lcbv5", "test"): lcb,
        ("primeintellect", "train"): {
            "solutions": [f"```python\n{RIGHT}\n```"],
            "tests": json.dumps(cases(2, type="stdin_stdout")),
        },
        ("taco", "train"): {"tests": json.dumps(table(2)), "solutions": [RIGHT]},
    }
    files, splits = {}, {}
    for (subset, split), row in parts.items():
        files[f"{subset}/{split}-00000-of-00001.parquet"] = parquet([{"problem": f"{subset} {split}"} | row])
        splits.setdefault(subset, []).append({"split": split, "path": f"{subset}/{split}-*"})
    card = {"configs": [{"config_name": name, "data_files": listed} for name, listed in splits.items()]}
    hub.sets["agentica-org/DeepCoder-Preview-Dataset"] = {"main": Revision(files, card)}
    train("deepcoder", tiny(), tmp_path / "run", 41)
    played = {(trace["task"]["problem"], trace["split"] == "train") for trace in traces(tmp_path / "run")}
    trained = {(f"{part} train", True) for part in ["primeintellect", "taco", "lcbv5"]}
    assert played == trained | {("lcbv5 test", False)}


def test_rows_of_leetcodedataset_are_told_apart_by_their_problem(tmp_path, command):
    rows = [{"prompt": "import math", "problem_description": f"Problem {number}"} for number in range(6)]
    (file := tmp_path / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    assert len({trace["task_id"] for trace in traces(command("eval", data=file, held_out=2).run)}) == 2
