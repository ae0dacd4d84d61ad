"""One small problem, in the layouts of the public code sets."""

import base64
import json
import pickle
import zlib

from support.binary import Json

DOUBLE = "Read n. Print twice n."
RIGHT, WRONG = "print(2 * int(input()))", "print(2 + int(input()))"


def cases(*numbers: int, **more: object) -> list[Json]:
    return [{"input": f"{n}\n", "output": f"{2 * n}\n", **more} for n in numbers]


def table(*numbers: int) -> Json:
    return {"inputs": [f"{n}\n" for n in numbers], "outputs": [f"{2 * n}\n" for n in numbers]}


def pack(value: object, protocol: int = pickle.DEFAULT_PROTOCOL, level: int = -1) -> str:
    return base64.b64encode(zlib.compress(pickle.dumps(value, protocol), level)).decode()


def livecodebench(text: str = DOUBLE, private: str | None = None) -> Json:
    return {
        "question_title": "Double",
        "question_content": text,
        "platform": "atcoder",
        "question_id": "abc0_a",
        "starter_code": "",
        "public_test_cases": json.dumps(cases(2, testtype="stdin")),
        "private_test_cases": private or pack(json.dumps(cases(5, 9, testtype="stdin"))),
        "metadata": "{}",
    }


def apps(text: str = DOUBLE, **more: object) -> Json:
    return {"question": text, "input_output": json.dumps(table(2, 5)), **more}


def codeforces(**more: object) -> Json:
    return {"description": DOUBLE, "input_format": "One integer.", "official_tests": cases(2, 5), **more}
