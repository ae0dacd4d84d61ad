"""`roundpen exec`: like `python`, but with limits and with nothing of the host."""

import json
import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import mpmath
import pytest
import sympy
from wasmtime import wat2wasm

from support.binary import BINARY, roundpen

LACKING = """antigravity bz2 curses ensurepip fcntl grp idlelib lzma mmap msvcrt nt pty pwd pydoc_data readline ssl
syslog termios tkinter tty turtle turtledemo venv winreg winsound"""


def printed(result):
    assert (result["outcome"], result["exit_code"]) == ("exited", 0), result["stderr"]
    return result["stdout"]


@pytest.mark.parametrize(
    "source",
    [
        "import sys\nprint(sys.stdin.read().upper(), sys.argv[1:], __name__)\nprint('é', file=sys.stderr)\nsys.exit(3)",
        "import os\nos.write(2, os.read(0, 2))\nos._exit(7)",
        "print('before', end='')\nexit('a reason')",
        "import sys\nsys.stdout.buffer.write(bytes(range(256)) * 4096)",
        "# coding: latin-1\nprint(len('é'))",
        "",
    ],
)
def test_streams_and_status_pass_through_as_with_python(tmp_path, source):
    (tmp_path / "p.py").write_text(source)
    commands = [[BINARY, "exec", "-q"], [sys.executable]]
    ours, native = (
        subprocess.run([*it, tmp_path / "p.py", "a b"], input=b"one\ntwo", capture_output=True)
        for it in commands
    )
    assert (ours.returncode, ours.stdout, ours.stderr) == (native.returncode, native.stdout, native.stderr)


def test_an_exception_shows_its_traceback(run):
    result = run("def f():\n    return 1 / 0\nf()")
    assert result["exit_code"] == 1
    assert result["stderr"].startswith(
        'Traceback (most recent call last):\n  File "program.py", line 3, in <module>\n    f()'
    )
    assert result["stderr"].endswith("ZeroDivisionError: division by zero\n")


def test_the_standard_library_imports_without_compiling(run):
    result = run("""
        import sys
        compiled, lacking = [], []
        sys.addaudithook(lambda event, data: event == 'compile' and str(data[1]).endswith('.py') and compiled.append(data[1]))
        for name in sorted(sys.stdlib_module_names - {'this'}):
            try:
                __import__(name)
            except ImportError:
                lacking.append(name)
        print(len(compiled), *(name for name in lacking if name[0] != '_'))
    """)
    compiled, *lacking = printed(result).split()
    assert compiled == "0"
    assert set(lacking) == set(LACKING.split())


@pytest.mark.parametrize(
    ("source", "limit"),
    [
        ("while True: pass", "fuel"),
        ("import time\ntime.sleep(86400)", "fuel"),
        ("import os\nwhile True: os.urandom(1 << 20)", "fuel"),
        ("xs = []\nwhile True: xs.append(bytearray(1 << 24))", "memory"),
        ("try:\n    [0] * 10**8\nexcept BaseException:\n    pass", "memory"),
        ("[0] * 10**9", "memory"),
        ("import sys\nsys.setrecursionlimit(10**9)\ndef f(): f()\nf()", "memory"),
        (
            "import functools, sys\nsys.setrecursionlimit(10**9)\nf = functools.cache(lambda n: f(n + 1))\nf(0)",
            "stack",
        ),
        ("while True: print('x' * 10000)", "output"),
        ("import os\nwhile True: os.write(2, b'x' * 10000)", "output"),
        ("f = open('big', 'wb')\nwhile True: f.write(bytes(1 << 20))", "memory"),
        ("open('sparse', 'wb').truncate(1 << 40)", "memory"),
        ("for n in range(10**6): open(str(n), 'w').close()", "memory"),
        ("import os\nopen('f', 'w')\nwhile True: os.open('f', os.O_RDONLY)", "memory"),
        (
            "import os\nheld = []\nwhile True:\n    held.append(open('f', 'wb'))\n    held[-1].write(bytes(1 << 22))\n    os.remove('f')",
            "memory",
        ),
    ],
)
def test_a_flood_ends_in_a_limit_with_the_hosts_memory_bounded(tmp_path, source, limit):
    (tmp_path / "flood.py").write_text(source)
    command = [
        BINARY,
        "exec",
        tmp_path / "flood.py",
        "--json",
        "--time",
        "0.2s",
        "--memory",
        "128MiB",
        "--output",
        "4MiB",
    ]
    # A child's peak memory starts at that of the process that it was forked from, so a small one forks it.
    measure = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:]); print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    result, peak_kib = subprocess.check_output(
        [sys.executable, "-c", measure, *command], stdin=subprocess.DEVNULL
    ).splitlines()
    assert (json.loads(result)["outcome"], json.loads(result)["limit"]) == ("limit", limit)
    assert int(peak_kib) < 700 << 10


def test_a_limit_without_json_is_said_and_fails(tmp_path):
    (tmp_path / "p.py").write_text("print('so far', flush=True)\nwhile True: pass")
    done = roundpen("exec", tmp_path / "p.py", "--fuel", "1e8", status=1)
    assert (done.stdout, "raise --time or --fuel" in done.stderr) == ("so far\n", True)


def test_output_that_cannot_be_written_is_an_error(tmp_path):
    (tmp_path / "p.py").write_text("print(1)")
    with open("/dev/full", "w") as full:
        done = subprocess.run(
            [BINARY, "exec", tmp_path / "p.py"], stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert (done.returncode, "cannot write" in done.stderr) == (1, True)


def test_a_computed_time_is_taken(run):
    assert printed(run("print(1)", "--time", f"{0.1 + 0.2}s")) == "1\n"


def test_a_program_reaches_nothing_of_the_host(run, tmp_path):
    secret = tmp_path / "secret.txt"
    secret.write_text("secret")
    attempts = [
        f"open({str(secret)!r})",
        f"open({str(secret)!r}, 'w')",
        f"open('../../..{secret}')",
        "open('secret.txt')",
        "open('/proc/self/environ')",
        "os.symlink('/etc', 'link')",
        "__import__('socket').socket()",
        "__import__('subprocess').run(['true'])",
        "os.system('true')",
        "os.fork()",
        "os.environ['SECRET']",
    ]
    source = f"import os\nfor attempt in {attempts}:\n    try:\n        eval(attempt)\n        print(attempt)\n    except Exception:\n        pass\n"
    result = run(
        source + "print(os.listdir('/'), dict(os.environ))", cwd=tmp_path, env=os.environ | {"SECRET": "1"}
    )
    assert (printed(result), secret.read_text()) == ("['tmp'] {}\n", "secret")


def test_nothing_is_left_for_the_next_program_in_one_process(tmp_path):
    code = "import builtins, os\nprint(os.listdir('/tmp'), hasattr(builtins, 'mark'))\nopen('/tmp/mark', 'w')\nbuiltins.mark = 1"
    row = {"input_output": {"inputs": [""] * 5, "outputs": ["[] False"] * 5}, "completion": code}
    done = roundpen("score", "--reward", "code-tests", "--jobs", 1, "-", input=f"{json.dumps(row)}\n" * 3)
    assert [json.loads(line)["reward"] for line in done.stdout.splitlines()] == [1, 1, 1]


def test_the_scratch_folder_behaves_like_a_real_one(run, tmp_path):
    source = dedent("""
        import os, pathlib, shutil, sys, tempfile
        os.chdir(tempfile.mkdtemp(dir='.'))
        os.makedirs('a/b')
        pathlib.Path('a/b/m.py').write_text('x = 1\\n')
        with open('a/b/m.py', 'a') as f:
            f.write('y = 2\\n')
        with open('a/b/m.py', 'r+') as f:
            f.seek(4)
            f.write('7')
        os.rename('a', 'c')
        shutil.copyfile('c/b/m.py', 'c/n.py')
        sys.path.insert(0, 'c')
        sys.dont_write_bytecode = True
        import n
        print(n.x, n.y, sorted(map(str, pathlib.Path().rglob('*'))), os.path.getsize('c/n.py'))
        for mistake in ["os.rmdir('c')", "open('c', 'w')", "open('c/n.py', 'x')", "open('a/m.py', 'w')", "os.listdir('c/n.py')"]:
            try:
                eval(mistake)
            except OSError as error:
                print(type(error).__name__)
        shutil.rmtree('c')
        print(os.listdir())
    """)
    assert printed(run(source)) == subprocess.check_output(
        [sys.executable, "-c", source], cwd=tmp_path, text=True
    )


def test_randomness_follows_the_seed(run):
    source = "import os, random, time\nprint(random.random(), os.urandom(4), time.time(), list({'a', 'b', 'c', 'd'}))"
    assert run(source) == run(source)
    assert printed(run(source, "--seed", 1)).split()[0] != printed(run(source)).split()[0]


def test_sympy_works_from_a_folder_that_cannot_be_changed_or_left(run, tmp_path):
    # sympy and mpmath are installed side by side, with much else.
    packages = Path(sympy.__file__).parents[1]
    assert Path(mpmath.__file__).parents[1] == packages
    source = """
        import os, sympy
        x = sympy.Symbol('x')
        print(sympy.solve(x**2 - 2), sympy.integrate(sympy.sin(x) ** 2, x), sympy.factorint(2**40 + 1))
        print([os.path.exists(path) for path in ['/packages/sympy', '/packages/../../../bin']])
        try:
            open('/packages/new.py', 'w')
        except OSError as error:
            print(error.strerror)
    """
    cold, warm = (run(source, "--packages", packages, "--time", "2s") for _ in range(2))
    lines = [
        "[-sqrt(2), sqrt(2)] x/2 - sin(x)*cos(x)/2 {257: 1, 4278255361: 1}",
        "[True, False]",
        "Read-only file system",
    ]
    assert printed(cold).splitlines() == lines
    assert warm == cold


def test_a_link_does_not_lead_out_of_the_packages(run, tmp_path):
    (tmp_path / "packages").mkdir()
    (tmp_path / "secret.py").write_text("print('secret')")
    (tmp_path / "packages/secret.py").symlink_to(tmp_path / "secret.py")
    result = run("import secret", "--packages", tmp_path / "packages")
    assert (result["stdout"], "ModuleNotFoundError" in result["stderr"]) == ("", True)


def wasi_program(body):
    return bytes(
        wat2wasm(f"""(module
            (import "wasi_snapshot_preview1" "fd_read" (func $read (param i32 i32 i32 i32) (result i32)))
            (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
            (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
            (memory (export "memory") 1)
            (data (i32.const 0) "\\40\\00\\00\\00\\10\\00\\00\\00")
            (func $start (export "_start") {body}))""")
    )


def test_a_wasi_program_gets_its_streams_and_status(run):
    echo = """(drop (call $read (i32.const 0) (i32.const 0) (i32.const 1) (i32.const 4)))
        (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8))) (call $exit (i32.const 3))"""
    result = run(wasi_program(echo), stdin="hello")
    assert (result["stdout"], result["exit_code"]) == ("hello", 3)
    assert run(wasi_program("unreachable"))["exit_code"] == 134


@pytest.mark.parametrize(
    ("body", "limit"),
    [
        ("(loop br 0)", "fuel"),
        ("(loop (drop (memory.grow (i32.const 100))) br 0)", "memory"),
        ("(call $start) (call $start)", "stack"),
        (
            "(loop (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8))) br 0)",
            "output",
        ),
    ],
)
def test_a_wasi_program_has_the_same_limits(run, body, limit):
    assert run(wasi_program(body), "--fuel", "1e9", "--output", "4KiB")["limit"] == limit


def test_a_file_that_cannot_be_run_is_wrong_input(tmp_path, puppet):
    assert "cannot read" in roundpen("exec", tmp_path / "absent.py", status=2).stderr
    assert "no WASI program" in roundpen("exec", puppet, status=2).stderr


def test_an_interpreter_made_on_another_file_system_counts_the_same_fuel(run, tmp_path):
    source = "import json, sqlite3\nprint(json.dumps(sorted({'a', 'b'})), {str(n) for n in range(9)}, id([]))"
    elsewhere = os.environ | {"ROUNDPEN_CACHE": str(tmp_path / "cache"), "TMPDIR": "/dev/shm"}
    assert printed(run(source))
    assert run(source, env=elsewhere) == run(source)


def test_process_time_starts_with_the_program(run):
    assert 0 <= float(printed(run("import time\nprint(time.process_time())"))) < 0.01
