"""Data sets by their names, from a stand-in for the hub."""

import json
import tomllib

import pytest

from support.hub import Answer, Revision, parquet


def shards(subset, split, count=1):
    names = [f"{subset}/{split}-{number:05}-of-{count:05}.parquet" for number in range(count)]
    return {name: parquet([{"question": name}]) for name in names}


def declared(subset):
    return {
        "config_name": subset,
        "data_files": [{"split": split, "path": f"{subset}/{split}-*"} for split in ["train", "test"]],
    }


@pytest.fixture(autouse=True)
def sums(hub):
    files = shards("main", "train", 2) | shards("main", "test") | shards("hard", "train")
    hub.sets["us/sums"] = {"main": Revision(files, {"configs": [declared("main"), declared("hard")]})}


def test_only_the_files_of_the_subset_and_split_are_fetched(hub, read):
    wanted = list(shards("main", "train", 2))
    assert [row["question"] for row in read({"path": "us/sums", "subset": "main"})] == wanted
    assert hub.downloads == wanted


def test_an_evaluation_takes_the_test_split_and_leaves_the_training_data_alone(hub, command):
    data = {"path": "us/sums", "subset": "main"}
    assert command("eval", data=data, eval=[{"data": data}]).metrics["eval/sums/tasks"] == 1
    assert hub.downloads == list(shards("main", "test"))


def test_without_a_card_the_names_of_files_give_the_splits(hub, read):
    files = {"train.csv": b"question\na\n", "dev.jsonl": b'{"question": "b"}\n', "README.md": b""}
    hub.sets["us/plain"] = {"main": Revision(files)}
    assert read("us/plain") == read("hf://datasets/us/plain/train.csv") == [{"question": "a"}]
    assert read({"path": "us/plain", "split": "validation"}) == [{"question": "b"}]


def test_a_data_set_that_is_a_script_is_read_from_the_hubs_parquet_copy(hub, read):
    copy = Revision({"default/train/0000.parquet": parquet([{"question": "a"}])})
    hub.sets["us/old"] = {"main": Revision({"old.py": b"raise"}), "refs/convert/parquet": copy}
    assert read("us/old") == [{"question": "a"}]
    assert "old.py" not in hub.downloads


@pytest.mark.parametrize("inside", ["main", "main/**", "main/*", "**/*-0000[0-9]-of-*"])
def test_a_folder_or_glob_reads_each_file_once(hub, read, inside):
    wanted = sorted(it for it in hub.sets["us/sums"]["main"].files if "main" not in inside or "main" in it)
    assert [row["question"] for row in read(f"hf://datasets/us/sums/{inside}")] == wanted


def test_every_page_of_the_files_is_read_also_after_a_short_list_was_cached(hub, read, tmp_path):
    from huggingface_hub import HfApi

    files = shards("data", "train", 8)
    hub.sets["us/many"] = {"main": (many := Revision(files))}
    assert HfApi(hub.address, token=False).list_repo_files("us/many", repo_type="dataset") == list(files)
    cached = tmp_path / f"hub/datasets--us--many/.roundpen/{many.commit}.json"
    cached.parent.mkdir(parents=True)
    short = {"name": "us/many", "commit": many.commit, "files": list(files)[:3], "card": {}}
    cached.write_text(json.dumps(short))
    assert [row["question"] for row in read({"path": "us/many", "revision": many.commit})] == list(files)


def test_a_mirror_without_a_tree_is_read_by_its_short_list(hub, read):
    hub.sets["us/few"], hub.has_tree = {"main": Revision(files := shards("data", "train", 2))}, False
    assert [row["question"] for row in read({"path": "us/few"})] == list(files)


def test_a_damaged_file_heals_and_then_needs_no_hub(hub, read, tmp_path):
    named = {"path": "us/sums", "subset": "hard"}
    rows = read(named)
    [blob] = tmp_path.glob("hub/*/blobs/*")
    blob.write_bytes(b"<html>Sorry</html>")
    assert read(named) == rows
    hub.outage = Answer(429, {"Retry-After": "100"})
    assert read(named) == rows


def test_a_gated_data_set_says_so(hub, command):
    hub.gated["us/sums"] = "secret"
    assert "it is gated" in command("eval", data={"path": "us/sums", "subset": "hard"}, status=2).stderr


def test_a_run_pins_the_commit_and_repeats_from_the_cache(hub, command, read, monkeypatch):
    named = {"path": "us/sums", "subset": "hard"}
    pinned = tomllib.loads(command("train", "--dry-run", data=named).stdout)["env"][0]["data"]
    assert (pinned["revision"], pinned["split"]) == (hub.sets["us/sums"]["main"].commit, "train")
    hub.sets.clear()
    rows = read(pinned)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert read(named) == rows == [{"question": "hard/train-00000-of-00001.parquet"}]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("us/sums", "has the subsets `main`, `hard`; name one as `subset`"),
        ({"path": "us/sums", "subset": "mian"}, "did you mean `main`?"),
        ({"path": "us/sums", "subset": "main", "split": "tset"}, "did you mean `test`?"),
        ("us/absent", "neither a file or folder, nor a data set on the hub"),
    ],
)
def test_a_wrong_name_gets_the_choices(command, data, message):
    assert message in command("eval", data=data, status=2).stderr
