"""verl's `fn_name` tasks as rows of `code-tests`, with the imports and the comparison of its wrapper."""

from typing import Any

from roundpen._values import Json

# In the wrapper's order, which decides what a name such as `pow` means.
_STARRED = (  # noqa: SIM905
    "string re datetime collections heapq bisect copy math random statistics itertools functools "
    "operator io sys json builtins typing"
).split()
_PRELUDE = "".join(f"from {name} import *\n" for name in _STARRED) + f"import {', '.join(_STARRED[:-2])}\n"

# The wrapper prints the result, so "101" may stand for a number or for a text.
_HELPERS = """
def _arguments(lines):
    return [json.loads(line) for line in lines.strip().split("\\n") if line.strip()]

def _matches(found, wanted):
    is_json = found is None or isinstance(found, (dict, list, tuple, bool))
    if (json.dumps(found) if is_json else str(found)).rstrip("\\n") == wanted.rstrip("\\n"):
        return True
    try:
        return json.dumps(found) == json.dumps(json.loads(wanted))
    except (TypeError, ValueError):
        return False

def check(candidate):
"""


def are_printed_calls(tests: Json) -> bool:
    """Whether each case has one JSON argument on each line, and the text that is to be printed."""
    inputs, outputs = tests.get("inputs", []), tests.get("outputs", [])
    is_whole = len(inputs) == len(outputs) > 0
    return bool(tests.get("fn_name")) and is_whole and all(isinstance(it, str) for it in inputs + outputs)


def row_of_calls(tests: Json) -> dict[str, Any]:
    cases = zip(tests["inputs"], tests["outputs"], strict=True)
    asserts = (
        f"    assert _matches(candidate(*_arguments({given!r})), {wanted!r})\n" for given, wanted in cases
    )
    # A reply that does not define the function must not get one of the imported ones.
    prelude = f"{_PRELUDE}globals().pop({tests['fn_name']!r}, None)\n"
    return {
        "prompt": prelude,
        "entry_point": tests["fn_name"],
        "test": "import json\n" + _HELPERS + "".join(asserts),
    }
