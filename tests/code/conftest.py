import json
from textwrap import dedent

import pytest

from support.binary import roundpen


@pytest.fixture(scope="session", autouse=True)
def interpreter(own_plugin_cache, tmp_path_factory):
    """Made once here, so that no test sees the log line or the memory that making it takes."""
    empty = tmp_path_factory.mktemp("first") / "empty.py"
    empty.touch()
    roundpen("exec", empty)


@pytest.fixture
def run(tmp_path):
    def run(source, *options, stdin="", **more):
        file = tmp_path / ("program.wasm" if isinstance(source, bytes) else "program.py")
        file.write_bytes(source if isinstance(source, bytes) else dedent(source).encode())
        return json.loads(roundpen("exec", file, "--json", *options, input=stdin, **more).stdout)

    return run
