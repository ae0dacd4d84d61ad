"""Images and settings that a vision model cannot take, and who is to blame."""

import shutil
import struct
import subprocess
import sys
import zlib

import pytest

from support.binary import BINARY, roundpen, traces
from support.runs import LETTERS, tiny_run_file
from support.vision import one_turn, screenshot, showing, user

# A child's peak starts at the size of its parent, so a small process stands between.
PEAK_MEMORY = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def squeezed_zeros(count):
    packer = zlib.compressobj(1)
    pieces = [packer.compress(bytes(min(1 << 24, count - at))) for at in range(0, count, 1 << 24)]
    return b"".join(pieces) + packer.flush()


def black_png(width, height, rows=None, extra=b""):
    """With a bit for each pixel, so that a huge one is a small file."""
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 1, 0, 0, 0, 0))
    pixels = chunk(b"IDAT", squeezed_zeros((rows or height) * (1 + -(-width // 8))))
    return b"\x89PNG\r\n\x1a\n" + header + extra + pixels + chunk(b"IEND", b"")


def evaluate(folder, model, env, *overrides):
    """Gives the traces in the order of the tasks, and the most memory that was held, in MiB."""
    command = [BINARY, "eval", tiny_run_file(folder, model, env), *overrides, "--out", folder / "eval"]
    done = subprocess.run([sys.executable, "-c", PEAK_MEMORY, *command], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    found = sorted(traces(folder / "eval"), key=lambda trace: trace["task"]["number"])
    return found, int(done.stdout.split()[-1]) >> 10


def numbered(tasks):
    return [task | {"number": number} for number, task in enumerate(tasks)]


def test_bad_images_are_refused_within_bounded_memory(tmp_path, seeing, puppet):
    for kind in ("png", "jpg", "webp"):
        screenshot(400, 300).save(tmp_path / f"whole.{kind}")
    halves = {path.suffix: path.read_bytes()[: path.stat().st_size // 2] for path in tmp_path.glob("whole.*")}
    screenshot(40, 30).save(tmp_path / "other", "GIF")
    bad = {
        "bomb.png": (black_png(40_000, 40_000, rows=1000), "40000×40000 pixels, and the most is 33554432"),
        "over.png": (black_png(8193, 4096), "8193×4096 pixels"),
        "thin.png": (black_png(2010, 10), "200 times the other"),
        "short.png": (black_png(64, 64, rows=3), "is damaged"),
        "heavy.png": (black_png(64, 64) + bytes(32 << 20), "the most is 32 MiB"),
        "empty.png": (b"", "not a PNG, JPEG or WebP"),
        "gif.png": ((tmp_path / "other").read_bytes(), "not a PNG, JPEG or WebP"),
    } | {f"half{ending}": (half, "is damaged") for ending, half in halves.items()}
    for name, (content, _) in bad.items():
        (tmp_path / name).write_bytes(content)
    (tmp_path / "long.png").write_bytes(black_png(2000, 10))
    comment = chunk(b"zTXt", b"Comment\0\0" + squeezed_zeros(1 << 30))
    (tmp_path / "wordy.png").write_bytes(black_png(64, 64, extra=comment))

    good = ["whole.png", "whole.jpg", "whole.webp", "long.png", "wordy.png"]
    env = showing(tmp_path, puppet, numbered(one_turn(name) for name in [*bad, *good]))
    env["limits"] = {"output": "64MiB", "memory": "256MiB"}
    found, memory = evaluate(tmp_path, seeing("qwen2.5-vl"), env)
    for trace, (_, why) in zip(found, bad.values(), strict=False):
        assert (trace["outcome"], trace["reward"]) == ("ungradable", None)
        assert why in trace["error"]
    assert [trace["outcome"] for trace in found[len(bad) :]] == ["scored"] * len(good)
    assert memory < 900


def test_each_limit_of_a_conversation_has_its_owner(tmp_path, seeing, puppet):
    (tmp_path / "bad.png").write_bytes(black_png(64, 64, rows=3))
    tasks = [
        {"turns": [{"messages": [user("Go")]}, {"messages": [user("bad.png")]}]},
        one_turn(*["9x9.png"] * 128),
        one_turn(*["9x9.png"] * 129),
        one_turn(*["640x480.png"] * 20),
        {"turns": [{"messages": [user("Go")]}, {"messages": [user(*["640x480.png"] * 20)]}]},
    ]
    env = showing(tmp_path, puppet, numbered(tasks))
    found, _ = evaluate(tmp_path, seeing("qwen2.5-vl"), env, "sampling.max_total_tokens=1200")
    late, most, too_many, too_long, filled = found
    # A reply may have caused it, so it is no way out of a bad reward.
    assert (late["outcome"], late["reward"]) == ("rejected", -1)
    assert most["outcome"] == "scored"
    assert too_many["outcome"] == too_long["outcome"] == "ungradable"
    assert "129 images, and the most is 128" in too_many["error"]
    assert "no room for a reply" in too_long["error"]
    assert (filled["outcome"], filled["end"]) == ("scored", "context-full")


@pytest.mark.parametrize("options", [["--dry-run"], []])
def test_a_model_that_reads_text_only_says_so(tmp_path, tiny, puppet, options):
    run_file = tiny_run_file(tmp_path, tiny(), showing(tmp_path, puppet, [one_turn("9x9.png")]))
    done = roundpen("train", run_file, *options, "--out", tmp_path / "run", status=2)
    assert "the model reads text only; name a SmolVLM or Qwen2.5-VL model" in done.stderr


@pytest.mark.parametrize(
    ("family", "setting", "why"),
    [
        (None, "split=false", "reads text only; remove `model.images`"),
        ("smolvlm", "max_pixels=9999", "this model takes `longest_edge` and `split`"),
        ("smolvlm", "longest_edge=4097", "is above 4096"),
        ("smolvlm", "longest_edge=0", "model.images.longest_edge"),
        ("smolvlm", "tiles=1", "tiles"),
        ("qwen2.5-vl", "split=false", "this model takes `min_pixels` and `max_pixels`"),
        ("qwen2.5-vl", "min_pixels=999999", "above the 62720 that an image may have"),
    ],
)
def test_settings_that_do_not_fit_the_model_are_refused(tmp_path, tiny, seeing, family, setting, why):
    run_file = tiny_run_file(tmp_path, seeing(family) if family else tiny())
    assert why in roundpen("train", run_file, f"model.images.{setting}", "--dry-run", status=2).stderr


def test_a_model_without_its_processor_is_refused(tmp_path, seeing):
    model = shutil.copytree(seeing("smolvlm"), tmp_path / "model")
    (model / "processor_config.json").unlink()
    done = roundpen("train", tiny_run_file(tmp_path, model), "--dry-run", status=2)
    assert "save its processor there too" in done.stderr


def test_observers_are_told_the_processors_settings(tmp_path, seeing, build):
    run_file = tiny_run_file(tmp_path, seeing("smolvlm"), LETTERS)
    options = f"observer.0.plugin={build('tests/guests/herald')}", "model.images.longest_edge=72"
    log = roundpen("train", run_file, *options, "--out", tmp_path / "run").stderr
    assert log.count('{"family":"smolvlm","tile":72,"longest_edge":72,"split":true,"token_side":24}') == 1
