"""Constrained decoding: what random models write under a grammar, and what is learned from it."""

import json
import re
import shutil
import string

import pytest
import torch
from tokenizers import Tokenizer, decoders, models, normalizers

from support import reference
from support.binary import metrics, roundpen, timeless_metrics, traces, write_rows
from support.grammars import MASKED, masks
from support.models import CONTROL_TOKENS
from support.runs import tiny_run_file, train_tiny

GAP = "sampling/sampling_logp_difference/max"
ACTION = r"<do>(add|drop)</do> [é€😀]{1,2}(<\|im_end\|>)?[a-z]{0,9}"
SCHEMA = {
    "type": "object",
    "properties": {
        "n": {"type": "integer", "minimum": 3, "maximum": 40},
        "s": {"type": "string", "maxLength": 3},
    },
    "required": ["n", "s"],
    "additionalProperties": False,
}
BRACKETS = 'start: item\nitem: "x" | "(" item ("," item)? ")"'


def fits_schema(text):
    value = json.loads(text)
    return list(value) == ["n", "s"] and value["n"] in range(3, 41) and len(value["s"]) <= 3


def is_bracketed(text):
    while (shorter := re.sub(r"\(x(,x)?\)", "x", text)) != text:
        text = shorter
    return text == "x"


def user(text, **more):
    return {"messages": [{"role": "user", "content": text}], **more}


@pytest.fixture
def env(tmp_path, puppet):
    def env(grammar, *turns):
        rows = write_rows(tmp_path / "rows.jsonl", [{"turns": list(turns)}])
        return {"plugin": puppet, "data": rows, "grammar": grammar}

    return env


def sample(folder, model, env, count, *overrides):
    """The text and the finish of `count` replies."""
    run_file = tiny_run_file(folder, model, env)
    roundpen(
        "eval", run_file, f"eval.samples={count}", "eval.temperature=2", *overrides, "--out", folder / "eval"
    )
    found = [reply for trace in traces(folder / "eval") for reply in replies_of(trace)]
    assert len(found) == count
    return found


def replies_of(trace):
    return [(trace["messages"][turn["reply"]]["content"], turn["finish"]) for turn in trace["turns"]]


def with_tokenizer(folder, model, change):
    """A copy of the model, with what `change` makes of its tokenizer."""
    copy = shutil.copytree(model, folder / "model")
    change(Tokenizer.from_file(str(copy / "tokenizer.json"))).save(str(copy / "tokenizer.json"))
    return copy


def sentencepiece(_):
    """As Llama 2's, and shorter than the model's vocabulary."""
    words = [*CONTROL_TOKENS, *(f"<0x{byte:02X}>" for byte in range(256)), "▁", "é", *string.ascii_lowercase]
    merges = [("▁", "a"), ("▁", "t"), ("h", "e"), ("▁t", "he"), ("d", "o")]
    vocab = {word: index for index, word in enumerate(words + ["".join(pair) for pair in merges])}
    tokenizer = Tokenizer(models.BPE(vocab, merges, byte_fallback=True))
    tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    tokenizer.decoder = decoders.Sequence(
        [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1, 0)]
    )
    tokenizer.add_special_tokens(CONTROL_TOKENS)
    return tokenizer


@pytest.mark.parametrize(
    ("grammar", "budget", "matches"),
    [
        ({"regex": ACTION}, 30, re.compile(ACTION).fullmatch),
        ({"json_schema": SCHEMA}, 26, fits_schema),
        ({"lark": BRACKETS}, 8, is_bracketed),
    ],
    ids=["regex", "json_schema", "lark"],
)
def test_every_reply_matches_or_is_cut_off(tmp_path, tiny, env, grammar, budget, matches):
    replies = sample(tmp_path, tiny(), env(grammar), 1000, f"sampling.max_new_tokens={budget}")
    whole = [text for text, finish in replies if finish == "stop"]
    assert {finish for _, finish in replies} == {"stop", "length"}
    assert len(set(whole)) > 3
    assert [text for text in whole if not matches(text)] == []


def test_sentencepiece_spaces_and_bytes_are_spelled_right(tmp_path, tiny, env):
    model, pattern = with_tokenizer(tmp_path, tiny(), sentencepiece), r" ?(the|a) [é€]\n(do the|.{2})"
    replies = sample(tmp_path, model, env({"regex": pattern}), 100, "sampling.max_new_tokens=40")
    assert all(finish == "stop" and re.fullmatch(pattern, text) for text, finish in replies)
    assert {text[0] for text, _ in replies} == {" ", "t", "a"}
    assert any("€" in text for text, _ in replies)


@pytest.mark.parametrize(
    ("setting", "reply"),
    [
        ("sampling.max_new_tokens=3", ("ABC", "length")),
        ('sampling.stop=["CD"]', ("AB", "stop")),
        ("sampling.max_new_tokens=7", ("ABCDEF", "stop")),
    ],
)
def test_budgets_and_stop_strings_hold_within_forced_text(tmp_path, tiny, env, setting, reply):
    assert sample(tmp_path, tiny(), env({"regex": "ABCDEF"}), 1, setting) == [reply]


@pytest.mark.parametrize(
    ("turn", "overrides", "thinks"),
    [
        (user("Go.", thinking=True), [], False),
        (user("Go.", thinking=True), ["model.chat_template=switch.jinja"], True),
        (user("Go. <think>\n"), ["sampling.plain=true"], True),
        (user("Go. <think></think>", thinking=True), ["sampling.plain=true"], False),
        (user("Begin with <think>"), [], False),
    ],
)
def test_the_grammar_begins_after_the_thinking(tmp_path, monkeypatch, tiny, env, turn, overrides, thinks):
    def with_tag(tokenizer):
        tokenizer = sentencepiece(tokenizer)
        tokenizer.add_special_tokens(["</think>"])
        return tokenizer

    model = with_tokenizer(tmp_path, tiny(), with_tag)
    (tmp_path / "switch.jinja").write_text("{{ messages[0].content }}{{ ' /think' if enable_thinking }}")
    monkeypatch.chdir(tmp_path)
    settings = ["sampling.max_new_tokens=60", "eval.temperature=9", *overrides]
    replies = sample(tmp_path, model, env({"regex": "[0-9]!"}, turn), 30, *settings)
    whole = [text for text, finish in replies if finish == "stop"]
    assert whole
    assert all(re.fullmatch("(?s).*</think>" * thinks + "[0-9]!", text) for text in whole)


@pytest.mark.parametrize("kernels", ["auto", "portable"])
def test_masked_log_probabilities_and_their_gradient_match_pytorch(tmp_path, tiny, adapter, env, kernels):
    model = tiny()
    settings = [f"model.adapter={adapter(model)}", f"model.kernels={kernels}", "sampling.max_new_tokens=40"]
    run = train_tiny(tmp_path, model, *settings, env=env({"regex": MASKED}, user("A"), user("B")))
    allowed, episodes, network = masks(model), traces(run), reference.load(model, adapter(model))
    assert any(";" in text[:-1] for trace in episodes for text, _ in replies_of(trace))
    assert reference.logprob_gaps(network, episodes, 0.9, allowed).max() < 1e-3
    assert reference.logprob_gaps(network, episodes, 0.9).max() > 1
    gaps = reference.compare_first_step(run, allowed)
    assert max(gaps.loss, gaps.grad_norm, gaps.gradient) < 2e-4

    with torch.no_grad():
        rows = [reference.distributions(network, it["sequences"][0], 0.9, allowed) for it in episodes]
    entropy = torch.special.entr(torch.cat(rows).exp()).sum(1).mean()
    assert metrics(run)[0]["entropy"] == pytest.approx(entropy.item(), rel=1e-4)


def test_results_depend_on_neither_batch_nor_cache_over_several_turns(tmp_path, tiny, env, monkeypatch):
    turns = [user("A"), user("B", thinking=True, max_new_tokens=4), user("C"), user("A", restart=True)]
    settings, runs = ["train.steps=2", "sampling.max_new_tokens=28", "train.group_size=4"], []
    for threads, cache in [("1", "1GiB"), ("3", "1KiB"), ("2", "70KiB")]:
        monkeypatch.setenv("RAYON_NUM_THREADS", threads)
        held = env({"json_schema": SCHEMA}, *turns)
        runs.append(train_tiny(tmp_path / threads, tiny(), *settings, f"model.kv_cache={cache}", env=held))
    assert timeless_metrics(runs[0]) == timeless_metrics(runs[1]) == timeless_metrics(runs[2])
    assert traces(runs[0]) == traces(runs[1]) == traces(runs[2])
    assert [(line[GAP], line["grad_norm"] > 0) for line in metrics(runs[0])] == [(0, True)] * 2


@pytest.mark.parametrize(
    ("grammar", "reason"),
    [
        ({"regex": "(a"}, "unclosed group"),
        ({"lark": "start: missing"}, "missing"),
        ({"lark": "start: <|im_start|>"}, "names a control token"),
        ({"json_schema": {"type": "array", "uniqueItems": True}}, "uniqueItems"),
        ({"json_schema": {"uniqueItems": True, "x-guidance": {"lenient": True}}}, "uniqueItems"),
        ({"json_schema": {"type": "integer", "minimum": 2, "maximum": 1}}, "Unsatisfiable"),
        ({"json_schema": {"$ref": "other.json"}}, "other.json"),
    ],
)
def test_a_grammar_that_cannot_be_enforced_is_an_error(tmp_path, tiny, env, grammar, reason):
    done = roundpen("train", tiny_run_file(tmp_path, tiny(), env(grammar)), "--dry-run", status=2)
    assert reason in done.stderr


def chained(kind, count):
    links = range(count)
    if kind == "rules":
        return {"lark": "start: r0\n" + "".join(f"r{at}: r{at + 1}\n" for at in links) + f'r{count}: "a"'}
    if kind == "terminals":
        return {
            "lark": "start: T0\n" + "".join(f'T{at}: T{at + 1} "b"?\n' for at in links) + f'T{count}: "a"'
        }
    if kind == "optionals":
        return {"lark": "start: T\nT: " + '"a"? ' * (10 * count)}
    if kind == "brackets":
        return {"lark": "start: " + "(" * count + '"a"' + ")" * count}
    if kind == "groups":
        return {"regex": "(" * count + "a" + ")" * count}
    refs = {f"d{at}": {"$ref": f"#/$defs/d{at + 1}"} for at in links} | {f"d{count}": {"const": "a"}}
    return {"json_schema": {"$ref": "#/$defs/d0", "$defs": refs}}


@pytest.mark.parametrize("kind", ["rules", "terminals", "optionals", "brackets", "groups", "refs"])
def test_a_long_chain_in_a_turns_grammar_is_followed_or_refused(tmp_path, tiny, puppet, kind):
    rows = write_rows(tmp_path / "rows.jsonl", [{"turns": [user("Go.", grammar=chained(kind, 10_000))]}])
    run_file = tiny_run_file(tmp_path, tiny(), {"plugin": puppet, "data": rows, "retries": 0})
    done = roundpen("eval", run_file, "--out", tmp_path / "run", status=None)
    assert done.returncode in (0, 1), done.stderr[-500:]
    (trace,) = traces(tmp_path / "run")
    assert (
        "grammar" in trace["error"] if done.returncode else replies_of(trace)[0][0].strip('"').startswith("a")
    )
