import json

import pytest

from support.binary import ROOT, roundpen

LAX = ROOT / "tests/guests/lax.py"


def tries(*arguments, status):
    trial = json.loads(roundpen("plugin", "check", *arguments, "--json", status=status).stdout)["trial"]
    return {it["what"]: it["detail"] for it in trial["tries"] if it["verdict"] != "ok"}


def test_it_shows_what_a_plugin_is_and_uses():
    shown = roundpen("plugin", "check", LAX).stdout
    for part in [
        "roles     reward",
        'flaw = "none"',
        "sha256",
        "the same seed twice",
        "of 256MiB",
        "ms to start",
    ]:
        assert part in shown


def test_an_exception_on_an_empty_reply_is_shown_with_its_line():
    ((what, detail),) = tries(LAX, "--set", "flaw=crash", status=1).items()
    assert what == "an empty reply"
    assert "IndexError" in detail
    assert "reply.split()[-1]" in detail


def test_a_cost_that_explodes_is_found():
    failed = tries(LAX, "--set", "flaw=slow", "--limit", "fuel=1e9", status=1)
    assert list(failed) == ["a reply of 1 MiB"]
    assert "limits.fuel" in failed["a reply of 1 MiB"]


SLIPPERY = """\
import roundpen_sdk as rp


class Slippery(rp.Environment):
    max_turns = 2
    {declared}

    def reset(self):
        return "Go."

    def step(self, reply):
        return rp.Turn("More.", reward=-9.0 * (len(reply) > 999))
"""


@pytest.mark.parametrize(("declared", "failed"), [("", ["breaking it"]), ("min_step_reward = -9", [])])
def test_a_cost_that_breaking_would_spare_is_found(tmp_path, declared, failed):
    (tmp_path / "slippery.py").write_text(SLIPPERY.format(declared=declared))
    assert list(tries(tmp_path / "slippery.py", status=len(failed))) == failed


STOPPING = """\
import roundpen_sdk as rp


class Stopping(rp.Environment):
    def reset(self):
        return rp.Turn("Go.", stop=" is")

    def step(self, reply):
        assert reply != "The answer is 4."
        return rp.Turn("More.", stop=" is")

    def close(self, reason):
        assert reason == "stopped"
"""


def test_stop_strings_and_the_closing_reason_are_as_in_a_run(tmp_path):
    (tmp_path / "stopping.py").write_text(STOPPING)
    assert tries(tmp_path / "stopping.py", status=0) == {}


def test_a_reply_that_is_called_an_outage_is_found():
    assert "escapes its reward" in tries(LAX, "--set", "flaw=outage", status=1)["breaking it"]


def test_noise_is_a_warning():
    assert list(tries(LAX, "--set", "flaw=noisy", status=0)) == ["another seed"]


@pytest.mark.parametrize(("setting", "said"), [("flaws=none", "`flaw`"), ("flaw=other", "contains")])
def test_wrong_settings_are_refused(setting, said):
    assert said in roundpen("plugin", "check", LAX, "--set", setting, status=2).stderr


def test_every_built_in_passes():
    names = [line.split()[0] for line in roundpen("plugin", "list").stdout.splitlines() if line[0] != " "]
    assert "code-tests" in names
    for name in names:
        assert tries(name, status=0) == {}


def test_a_plugin_for_a_newer_contract_says_so(tmp_path):
    newer = tmp_path / "newer.wasm"
    newer.write_bytes((ROOT / "plugins/built/prompt.wasm").read_bytes().replace(b"@0.1.0", b"@0.2.0"))
    assert "upgrade roundpen" in roundpen("plugin", "check", newer, status=2).stderr
