"""Installs the wheel outside the checkout, for these tests and for the processes that they start."""

import atexit
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from support.binary import ROOT


def install():
    built = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).glob("wheels/roundpen-*.whl")
    wheel = os.environ.get("ROUNDPEN_WHEEL") or next(built, None)
    if wheel is None:
        raise pytest.UsageError("there is no wheel; run scripts/build-wheel, or name one in ROUNDPEN_WHEEL")
    site, owner = tempfile.mkdtemp(prefix="roundpen-wheel-"), os.getpid()
    atexit.register(lambda: os.getpid() == owner and shutil.rmtree(site))
    options = ["--quiet", "--no-index", "--no-compile", "--disable-pip-version-check", "--target", site]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, wheel], check=True, capture_output=True)
    sys.path.insert(0, site)
    return site


SITE = install()


@pytest.fixture(scope="session")
def installed():
    """The variables with which another Python finds the package."""
    return {"PYTHONPATH": SITE}


@pytest.fixture
def python(tmp_path, installed):
    """Runs a script in an empty folder, with no package but ours, and returns what it printed."""

    def python(script, **variables):
        (tmp_path / "script.py").write_text(script)
        options = {"cwd": tmp_path, "env": os.environ | installed | variables, "timeout": 300}
        done = subprocess.run([sys.executable, "-S", "script.py"], capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return python


@pytest.fixture(scope="session")
def turns():
    """Makes a task for which the puppet shows these texts, one on each turn."""

    def turns(*texts, **columns):
        return {"turns": [{"messages": [{"role": "user", "content": text}]} for text in texts], **columns}

    return turns
