"""Runs a row's checker as `checker.py input expected printed`. All four arrive on standard input."""

import sys
from pathlib import Path

sys.argv = ["checker.py", "input.txt", "correct_output.txt", "solution_output.txt"]
for name, size in zip(sys.argv, sys.stdin.buffer.readline().split(), strict=True):
    Path(name).write_bytes(sys.stdin.buffer.read(int(size)))
source = compile(Path("checker.py").read_bytes(), "checker.py", "exec")
exec(source, {"__name__": "__main__", "__file__": "checker.py"})
