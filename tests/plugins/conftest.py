import json

import pytest

from support.binary import roundpen, write_rows, write_run_file


@pytest.fixture
def episode(tmp_path):
    """Plays these replies in an environment, and returns the trace with the log added."""

    def episode(plugin, *replies, arguments=(), status=0, tables=None, **env):
        run_file = write_run_file(tmp_path / "run.toml", **tables or {}, env=[{"plugin": plugin} | env])
        replies = write_rows(tmp_path / "replies.jsonl", replies)
        done = roundpen("play", run_file, "--replies", replies, *arguments, status=status)
        return json.loads(done.stdout or "{}") | {"log": done.stderr}

    return episode
