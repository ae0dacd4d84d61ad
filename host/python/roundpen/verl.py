"""A reward function for verl. It does not import verl.

reward.custom_reward_function.path=pkg://roundpen.verl
reward.custom_reward_function.name=compute_score
"""

import functools
import json
import os
import threading
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from roundpen._host import log
from roundpen._json import dumps
from roundpen._reward import Reward
from roundpen._values import Error, Json, Verdict
from roundpen._verl_calls import are_printed_calls, row_of_calls

__all__ = ["compute_score"]

_REWARD_KEYS = {"plugin", "name", "sha256", "settings", "limits", "grants", "llm", "service"}
# What verl adds when it serves a reward model.
_OF_VERL = {"reward_router_address", "reward_model_tokenizer"}
_MATH_SOURCES = ("math", "gsm8k", "aime", "amc", "numina", "geometry3k", "olympiad")

_loading = threading.Lock()
os.register_at_fork(after_in_child=lambda: globals().update(_loading=threading.Lock()))


def compute_score(
    data_source: str,
    solution_str: str,
    ground_truth: Any,
    extra_info: Mapping[str, Any] | None = None,
    *,
    sources: Mapping[str, Mapping[str, Any] | str] | None = None,
    on_failure: float | None = None,
    starts_thinking: bool = False,
    **reward: Any,
) -> dict[str, float]:
    """Grades one response with `code-tests`, `math` or `qa`, as its ground truth and source suggest.

    verl's `reward_kwargs` may hold the arguments of `Reward`, such as `plugin` and `settings`, and
    under `sources` those for single data sources. A failure of ours raises `Error`, unless
    `on_failure` gives the score for it. A task that cannot be graded scores 0 for its whole group.
    `starts_thinking` says that the chat template opens `<think>`, which verl does not tell.
    """
    table = {key: value for key, value in reward.items() if key not in _OF_VERL}
    own = (sources or {}).get(data_source, {})
    table |= {"plugin": own} if isinstance(own, str) else own
    if unknown := table.keys() - _REWARD_KEYS:
        known = "`, `".join(sorted(_REWARD_KEYS | {"sources", "on_failure", "starts_thinking"}))
        raise Error(f"unknown key `{min(unknown)}` in `reward_kwargs`; use one of `{known}`")
    tests = _tests_of(ground_truth)
    table["plugin"] = table.get("plugin") or _plugin_for(str(data_source), ground_truth, tests)
    with _loading:
        scorer = _reward(dumps(table, "`reward_kwargs`"))

    row = _plain_columns(extra_info or {}) | {"data_source": data_source, "ground_truth": ground_truth}
    if table["plugin"] in ("code-tests", "math", "qa"):
        row = _for_built_in(row, tests)
    if tests is not None and table["plugin"] == "code-tests" and (why := _unsupported(tests)):
        verdict = Verdict(outcome="ungradable", reward=None, fuel=0, metrics={}, detail={"error": why})
    else:
        [verdict] = scorer.score([row | {"completion": solution_str, "starts_thinking": starts_thinking}])
    return _result(verdict, data_source, on_failure)


@functools.lru_cache(maxsize=64)
def _reward(table: str) -> Reward:
    return Reward(**json.loads(table))


def _tests_of(ground_truth: Any) -> Json | None:
    if isinstance(ground_truth, str) and ground_truth.lstrip().startswith("{"):
        with suppress(ValueError):
            ground_truth = json.loads(ground_truth)
    if not isinstance(ground_truth, Mapping) or not {"inputs", "assert_case"} & ground_truth.keys():
        return None
    # Parquet fills in the keys that only other rows have, and verl reads its lists as arrays.
    filled = {key: value for key, value in ground_truth.items() if value is not None}
    return {key: value.tolist() if hasattr(value, "tolist") else value for key, value in filled.items()}


def _plugin_for(source: str, ground_truth: Any, tests: Json | None) -> str:
    if tests is not None or source in ("codecontests", "apps", "codeforces", "taco"):
        return "code-tests"
    if isinstance(ground_truth, Mapping) and "target" in ground_truth:
        return "qa"
    if any(word in source.lower() for word in _MATH_SOURCES):
        return "math"
    raise Error(
        f"no reward is known for the data source `{source}`; "
        "name one with +reward.custom_reward_function.reward_kwargs.plugin=math, or under `sources`"
    )


def _plain_columns(extra_info: Mapping[str, Any]) -> Json:
    """verl also puts its tools' own objects there."""
    columns = {}
    for key, value in extra_info.items():
        with suppress(Error):
            columns[key] = json.loads(dumps(value, key))
    return columns


def _for_built_in(row: Json, tests: Json | None) -> Json:
    """Only the question goes along: an `answer` in `extra_info` would outrank the ground truth."""
    truth = row["ground_truth"]
    kept = {key: row[key] for key in ("question", "problem") if isinstance(row.get(key), str)}
    if tests is None:
        return kept | {"ground_truth": truth.get("target") if isinstance(truth, Mapping) else truth}
    if any(tests.get("assert_case", [])):
        return kept | {"test_list": [case for case in tests["assert_case"] if case]}
    if are_printed_calls(tests):
        return kept | row_of_calls(tests)
    return kept | {"input_output": json.dumps(tests, default=lambda array: array.tolist())}


def _unsupported(tests: Json) -> str | None:
    """What verl can run, and `code-tests` cannot."""
    outputs = tests.get("outputs", [])
    if any(tests.get("assert_case", [])):
        is_mixed = any([*tests.get("inputs", []), *outputs])
        return "`assert_case` comes with inputs or outputs; keep only one kind of test" if is_mixed else None
    if not tests.get("fn_name") and any(wanted is None for wanted in outputs):
        return "a case has no expected output, so any program would pass it; remove that case"
    return None


def _result(verdict: Verdict, source: str, on_failure: float | None) -> dict[str, float]:
    score = verdict.reward
    if score is None:
        problem = f"a response of `{source}` is {verdict.outcome}: {verdict.detail['error']}"
        # Some of verl's reward managers catch the error, so it is logged too.
        log.warning("%s", problem)
        score = 0.0 if verdict.outcome == "ungradable" else on_failure
        if score is None:
            raise Error(f"{problem}; to go on with a fixed score, set `on_failure` in `reward_kwargs`")
    correct = verdict.metrics.get("correct", verdict.reward or 0.0)
    # verl wants the same keys from every response, and averages them.
    outcomes = {
        name: float(verdict.outcome == name) for name in ("limit", "rejected", "ungradable", "failed")
    }
    if missing := float(verdict.metrics.get("missing_import", 0)):
        log.warning(
            "a response of `%s` needs %s, which the sandbox lacks",
            source,
            verdict.detail.get("missing_modules"),
        )
    return {"score": float(score), "acc": float(correct), "missing_import": missing, **outcomes}
