"""Models from a stand-in for the hub: failures on the way, and the cache that `huggingface_hub` shares."""

import itertools
import json
import os
import shutil
import time

import pytest

from support.binary import roundpen, started, until_line
from support.hub import Answer, Break, Revision

WEIGHTS, TEMPLATE = "model.safetensors", "chat_template.jinja"
PAGE = b"<html>Sorry</html>"
NOW = {"Retry-After": "0"}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture(autouse=True)
def model(hub, tiny):
    hub.models["us/tiny"] = {"main": Revision(contents(tiny()))}
    return hub.models["us/tiny"]["main"]


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "hub/models--us--tiny"


@pytest.fixture
def arguments(tmp_path, tiny, adapter):
    """Of a command that needs the whole model, and no plugin."""
    outs = (tmp_path / f"merged-{number}" for number in itertools.count())
    return lambda: ["merge", adapter(tiny()), "--model", "us/tiny", "-o", next(outs)]


@pytest.fixture
def load(arguments, cache, model):
    """Gives the log. After a success, the snapshot must have exactly the model's files."""

    def load(status=0):
        log = roundpen(*arguments(), status=status, timeout=120).stderr
        if status == 0:
            assert contents(cache / "snapshots" / model.commit) == model.files
        return log

    return load


@pytest.fixture
def theirs(hub, cache):
    """Downloads a file with `huggingface_hub`."""
    from huggingface_hub import hf_hub_download

    return lambda file, **options: hf_hub_download(
        "us/tiny", file, endpoint=hub.address, cache_dir=cache.parent, token=False, **options
    )


def test_huggingface_hub_reads_our_cache(hub, load, cache, model, theirs):
    from huggingface_hub import _CACHED_NO_EXIST, scan_cache_dir, try_to_load_from_cache

    load()
    hub.requests.clear()
    for file in model.files:
        assert os.path.samefile(theirs(file, local_files_only=True), cache / "blobs" / model.etag(file))
    assert try_to_load_from_cache("us/tiny", "special_tokens_map.json", cache.parent) is _CACHED_NO_EXIST
    found = scan_cache_dir(cache.parent)
    assert ([it.nb_files for it in found.repos], found.warnings) == ([len(model.files)], [])
    load()
    assert {it.method for it in hub.requests} == {"HEAD"}
    assert {it.path.split("/")[-1] for it in hub.requests} == {"config.json"}


@pytest.mark.parametrize("more", [[], ["tokenizer.json", "tokenizer_config.json"]])
def test_what_another_program_left_out_is_fetched(hub, load, model, theirs, more):
    for file in ["config.json", WEIGHTS, *more]:
        theirs(file)
    load()
    assert sorted(hub.downloads) == sorted(model.files)


def test_a_sharded_model_is_fetched_whole(hub, tmp_path, tiny, adapter):
    hub.models["us/shards"] = {"main": Revision(contents(tiny("llama3")))}
    for out, base in [("hub-out", "us/shards"), ("own-out", tiny("llama3"))]:
        roundpen("merge", adapter(tiny("llama3")), "--model", base, "-o", tmp_path / out)
    assert contents(tmp_path / "hub-out") == contents(tmp_path / "own-out")


def test_merge_takes_the_revision_that_an_adapter_names(hub, tmp_path, tiny, adapter, model):
    hub.models["us/tiny"] = {"v1": model}
    config = shutil.copytree(adapter(tiny()), tmp_path / "adapter") / "adapter_config.json"
    named = {"base_model_name_or_path": "us/tiny", "revision": "v1"}
    config.write_text(json.dumps(json.loads(config.read_text()) | named))
    roundpen("merge", config.parent, "-o", tmp_path / "out")
    assert WEIGHTS in hub.downloads


@pytest.mark.parametrize("file", [TEMPLATE, WEIGHTS])
@pytest.mark.parametrize("kind", ["503", "200", "200 of no length", "other bytes"])
def test_a_wrong_answer_never_becomes_the_file(hub, load, model, file, kind):
    answers = {
        "503": Answer(503, NOW, PAGE),
        "200": Answer(200, {}, PAGE),
        "200 of no length": Answer(200, {"Content-Length": ""}, PAGE),
        "other bytes": Answer(200, {}, model.files[file][::-1]),
    }
    hub.faults[f"GET {file}"] = [answers[kind]]
    assert f"downloading {file}" in load()


def test_a_mirror_that_gives_neither_digest_nor_length_cannot_pass_off_a_page(hub, load, model):
    headers = {"X-Repo-Commit": model.commit, "ETag": '"v1"'}
    hub.faults[f"HEAD {TEMPLATE}"] = [Answer(200, headers)]
    hub.faults[f"GET {TEMPLATE}"] = [Answer(200, {"Content-Type": "text/html"}, PAGE)]
    assert "sends a web page" in load()


def test_a_server_that_refuses_a_range_is_asked_for_the_whole(hub, load):
    hub.faults[f"GET {WEIGHTS}"] = [Break(after=100), Answer(501)]
    assert "cannot resume" in load()


def test_a_file_that_keeps_its_wrong_digest_stays_out_of_the_cache(hub, load, cache, model):
    hub.faults[f"GET {WEIGHTS}"] = [Answer(200, {}, model.files[WEIGHTS][::-1])] * 2
    assert f"not {model.etag(WEIGHTS)}" in load(status=1)
    assert not (cache / "blobs" / model.etag(WEIGHTS)).exists()
    load()


def test_a_refusal_does_not_outlast_its_run(hub, load):
    hub.faults["GET tokenizer.json"] = [Answer(403, {}, PAGE)]
    assert "the hub refuses tokenizer.json of `us/tiny` (403 Forbidden)" in load(status=2)
    load()


def test_an_expired_link_to_the_cdn_is_renewed(hub, load):
    hub.faults[f"GET {WEIGHTS}"] = [Answer(403, {}, PAGE)]
    load()


def test_a_download_resumes_for_as_long_as_it_advances(hub, load, model):
    hub.faults[f"GET {WEIGHTS}"] = [Break(1000)] * 6
    load()
    assert hub.sent[WEIGHTS] == len(model.files[WEIGHTS])


def test_a_server_may_ignore_the_range(hub, load):
    hub.faults[f"GET {WEIGHTS}"], hub.ignores_range = [Break(1000)], True
    assert "digest" not in load()


def test_a_stall_times_out_and_is_logged(hub, load, model, monkeypatch):
    monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", "1")
    monkeypatch.setenv("HF_HUB_DOWNLOAD_TIMEOUT", "2")
    hub.faults = {"HEAD config.json": [Break(0, stalls=True)], f"GET {WEIGHTS}": [Break(1000, stalls=True)]}
    log = load()
    assert "config.json: 127.0.0.1 sent nothing for 1 s" in log
    assert f"{WEIGHTS}: 127.0.0.1 sent nothing for 2 s" in log
    assert hub.sent[WEIGHTS] == len(model.files[WEIGHTS])


def test_the_next_run_resumes_what_an_outage_ended(hub, load, model):
    hub.faults[f"GET {WEIGHTS}"] = [Break(1000), *[Answer(503, NOW)] * 4]
    assert f"cannot download {WEIGHTS} of `us/tiny` (127.0.0.1 answers 503" in load(status=1)
    load()
    assert hub.sent[WEIGHTS] == len(model.files[WEIGHTS])


def test_the_hub_says_how_long_to_wait(hub, load):
    limits = [{"Retry-After": "0.4"}, {"RateLimit": '"resolvers";r=0;t=0'}, {"Retry-After": "3600"}]
    hub.faults["HEAD config.json"] = [Answer(429, it) for it in limits]
    log = load(status=1)
    for words in ["again in 0.4 s", "again in 1.0 s", "asks for a wait of 3600 s"]:
        assert words in log


@pytest.mark.parametrize("status", [401, 429, 503])
def test_a_cached_model_needs_no_hub(hub, load, model, theirs, status):
    for file in model.files:
        theirs(file)
    hub.outage, hub.requests = Answer(status, {"Retry-After": "100"}), []
    assert "is read from the cache" in load()
    assert len(hub.requests) == 1


def test_half_a_model_does_not_stand_in_for_the_hub(hub, load, theirs):
    for file in ["config.json", WEIGHTS, "tokenizer.json"]:
        theirs(file)
    hub.outage = Answer(503, NOW)
    assert "cannot download tokenizer_config.json" in load(status=1)


def test_ranks_that_start_together_download_once(hub, arguments, model):
    hub.faults["GET config.json"] = [Break(10, stalls=True)]
    patient = os.environ | {"HF_HUB_DOWNLOAD_TIMEOUT": "600"}
    ranks = [started(*arguments(), env=patient)]
    while "config.json" not in hub.downloads:
        assert ranks[0].poll() is None
        time.sleep(0.01)
    for _ in range(2):
        ranks.append(started(*arguments(), env=patient))
        until_line(ranks[-1], "waiting for another process")
    hub.go_on.set()
    logs = [rank.communicate()[1] for rank in ranks]
    assert [rank.returncode for rank in ranks] == [0, 0, 0], logs
    assert sorted(hub.downloads) == sorted(model.files)


def test_the_lock_of_huggingface_hub_is_respected(hub, arguments, cache, model):
    from huggingface_hub.utils import WeakFileLock

    locks = cache.parent / ".locks" / cache.name
    locks.mkdir(parents=True)
    with WeakFileLock(locks / f"{model.etag(WEIGHTS)}.lock"):
        process = started(*arguments())
        until_line(process, "waiting for another process")
        (cache / "blobs" / model.etag(WEIGHTS)).write_bytes(model.files[WEIGHTS])
    log = process.communicate()[1]
    assert process.returncode == 0, log
    assert WEIGHTS not in hub.downloads


@pytest.mark.parametrize("file", ["config.json", TEMPLATE, "tokenizer.json", WEIGHTS])
def test_a_spoiled_cache_heals(hub, load, cache, model, theirs, monkeypatch, file):
    for name in model.files:
        theirs(name)
    spoiled = model.files[file][:-9] if file == WEIGHTS else PAGE
    (cache / "blobs" / model.etag(file)).write_bytes(spoiled)
    (cache / "blobs" / f"{model.etag(file)}.incomplete").write_bytes(PAGE)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert f"{file} of `us/tiny` is damaged in the cache" in load(status=2)
    monkeypatch.delenv("HF_HUB_OFFLINE")
    hub.downloads.clear()
    load()
    assert set(hub.downloads) == {file}
    assert (cache / ".roundpen/damaged" / model.etag(file)).read_bytes() == spoiled


def test_a_blob_is_hashed_again_only_if_it_has_changed(hub, load, arguments, cache, model):
    load()
    blob = cache / "blobs" / model.etag(WEIGHTS)
    before = blob.stat()
    blob.write_bytes(model.files[WEIGHTS][:-4] + b"\1\2\3\4")
    os.utime(blob, ns=(before.st_atime_ns, before.st_mtime_ns))
    roundpen(*arguments())
    assert hub.downloads.count(WEIGHTS) == 1
    os.utime(blob, ns=(0, 0))
    load()


def test_the_token_goes_to_the_hub_alone(hub, load, monkeypatch):
    hub.gated["us/tiny"] = "secret"
    monkeypatch.setenv("HF_TOKEN", "secret")
    load()
    found = {(it.is_to_cdn, it.headers.get("authorization")) for it in hub.requests}
    assert found == {(False, "Bearer secret"), (True, None)}


def test_a_gated_model_says_what_is_missing(hub, load, tmp_path, monkeypatch):
    hub.gated["us/tiny"] = "secret"
    assert "accept the terms on its page, and set HF_TOKEN" in load(status=2)
    monkeypatch.setenv("HF_TOKEN", "hf_another")
    log = load(status=2)
    assert "accept the terms on its page, and check that the token in HF_TOKEN" in log
    assert "set HF_TOKEN" not in log
    assert "hf_another" not in log
    monkeypatch.delenv("HF_TOKEN")
    (tmp_path / "token").write_text("secret\n")
    load()


def test_weights_that_cannot_be_had_are_not_called_missing(hub, load, monkeypatch):
    hub.faults[f"HEAD {WEIGHTS}"] = [Answer(403, {"X-Error-Message": "Awaiting review"})]
    assert f"the hub refuses {WEIGHTS} of `us/tiny` (403 Forbidden: Awaiting review)" in load(status=2)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert f"{WEIGHTS} of `us/tiny` is not in the cache" in load(status=2)
