import pytest

from support.binary import roundpen


@pytest.fixture(scope="session", autouse=True)
def interpreter(own_plugin_cache, tmp_path_factory):
    """Made once here, so that no test sees the log line or the memory that making it takes."""
    empty = tmp_path_factory.mktemp("first") / "empty.py"
    empty.touch()
    roundpen("exec", empty)
