"""`roundpen replay`."""

import json
import shutil

import pytest

from support.binary import metrics, roundpen, traces, write_rows
from support.llm_server import LlmServer, Status, prompt_of
from support.runs import tiny_run_file, train_tiny
from support.served import asking, evaluate

TURNS = [{"messages": [{"role": "user", "content": text}]} for text in ("One.", "Two.")]


def replay(run, *arguments, status=0):
    done = roundpen("replay", run, *arguments, status=status)
    return json.loads(done.stdout or "{}") | {"log": done.stderr}


@pytest.fixture(scope="module")
def recorded(tmp_path_factory, tiny, puppet):
    """A run of two steps whose server, data and plugin are gone."""
    folder = tmp_path_factory.mktemp("recorded")
    rows = [{"turns": TURNS, "step_reward": 0.25, "score": f"ask-hot {n}"} for n in range(3)]
    tasks = write_rows(folder / "tasks.jsonl", [*rows, {"validate": "fault-task"}])
    plugin = shutil.copy(puppet, folder / "mine.wasm")
    env = {
        "plugin": plugin,
        "data": tasks,
        "grants": {"models": ["oracle"]},
        "length_penalty": {"probability": 1},
    }
    with LlmServer(prompt_of) as server:
        run = train_tiny(folder, tiny(), "train.steps=2", f"llm.oracle.url={server.url}", env=env)
    tasks.unlink()
    plugin.unlink()
    return run


@pytest.fixture
def run(recorded, tmp_path):
    return shutil.copytree(recorded, tmp_path / "moved")


def edit_first_trace(run, edit):
    path = run / "traces/step-000002-train.jsonl"
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    at = next(at for at, line in enumerate(lines) if line["outcome"] == "scored")
    edit(lines[at])
    write_rows(path, lines)
    return f"step-000002-train.jsonl, line {at + 1}"


def test_the_parts_of_the_reward_add_up(run):
    line = metrics(run)[-1]
    assert line["length_penalty"] != 0
    parts = line["rewards/mine/mean"] + line["step_rewards"] - line["length_penalty"]
    assert line["reward"] == pytest.approx(parts)


def test_a_run_folder_is_enough(run):
    report = replay(run)
    assert any("length_penalty" in trace for trace in traces(run))
    assert (report["same"], report["different"]) == (len(traces(run, outcome="scored")), 0)
    assert report["skipped"] == len(traces(run, outcome="ungradable")) > 0


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        (
            lambda trace: trace["messages"][2].update(content="Three."),
            'before reply 2 was "Three.", and is now "Two."',
        ),
        (lambda trace: trace["turns"][0].update(action={"words": 99}), "`action.words` of reply 1 was 99"),
        (lambda trace: trace.update(step_rewards=[0.25, 0]), "`[1]` of the step rewards was 0"),
        (lambda trace: trace["rewards"][0].update(value=1.75), "`mine` of the rewards was 1.75"),
        (lambda trace: trace.update(reward=9), "the reward was"),
        (
            lambda trace: trace["model_calls"][0]["request"]["messages"][0].update(content="?"),
            'request was "?"',
        ),
        (lambda trace: trace.pop("model_calls"), "it was not made"),
    ],
)
def test_the_first_difference_is_named(run, edit, said):
    place = edit_first_trace(run, edit)
    report = replay(run, status=1)
    assert report["different"] == 1
    assert place in report["log"]
    assert said in report["log"]


def test_changed_settings_show(run):
    assert (
        'the outcome was "scored", and is now "rejected"'
        in replay(run, "env.settings.always=panic", status=1)["log"]
    )


def test_a_changed_plugin_shows_wherever_it_was_changed(tmp_path, tiny, puppet, build):
    plugin = shutil.copy(build("examples/plugins/brevity"), tmp_path / "reward.wasm")
    tasks = write_rows(tmp_path / "tasks.jsonl", [{"prompt": "Go."}])
    run = train_tiny(
        tmp_path,
        tiny(),
        env={"plugin": "prompt", "data": tasks, "reward": [{"plugin": plugin, "settings": {"half_at": 9}}]},
    )
    copy = next(path for path in run.glob("plugins/*") if path.read_bytes() == plugin.read_bytes())
    unset = "env.reward.settings={}"
    assert replay(run)["different"] == 0
    assert replay(run, unset, f"env.reward.plugin={puppet}", status=1)["different"] > 0

    shutil.copy(puppet, plugin)
    assert "`reward` of the rewards was" in replay(run, unset, status=1)["first_difference"]
    assert replay(run, "--plugins", "recorded")["different"] == 0

    shutil.copy(puppet, copy)
    assert "has been replaced" in replay(run, unset, "--plugins", "recorded", status=1)["log"]


def test_each_step_is_played_with_the_settings_that_it_had(tmp_path, tiny):
    run = train_tiny(tmp_path, tiny())
    changes = "train.steps=2", "env.settings.examples=2"
    roundpen("train", tiny_run_file(tmp_path, tiny()), *changes, "--out", run, "--resume")
    assert replay(run)["same"] == len(traces(run))
    (run / "run-until-step-1.toml").unlink()
    assert replay(run, status=1)["different"] == len(traces(run, step=1))


def test_a_half_written_line_does_no_harm_and_a_broken_one_is_named(run):
    path = run / "traces/step-000002-train.jsonl"
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n\r\n")[:-200])
    assert "half written" in replay(run)["log"]
    path.write_text("{}\n")
    assert "step-000002-train.jsonl, line 1: this is not a whole trace" in replay(run, status=2)["log"]
    assert "name the folder that" in replay(run / "traces", status=2)["log"]


def test_a_turn_that_the_policy_refused_is_not_told_by_the_wording_of_its_error(tmp_path, puppet):
    with LlmServer(lambda request: Status(400) if "second" in prompt_of(request) else "b") as server:
        (trace,) = evaluate(
            tmp_path, {"url": server.url}, {"plugin": puppet}, [asking("first", "second")]
        ).traces
    (file,) = tmp_path.glob("eval-0/traces/*")
    write_rows(file, [trace | {"error": "in other words"}])
    assert (trace["outcome"], json.loads(roundpen("replay", tmp_path / "eval-0").stdout)["same"]) == (
        "rejected",
        1,
    )
