"""numpy in the sandbox, against a native one. `scripts/test-numpy` runs more of its own tests."""

import subprocess
import sys
from pathlib import Path

import pytest

from support.numpy_suite import run_file

pytestmark = pytest.mark.slow

EVALUATE = """
import sys, numpy as np
for line in sys.stdin.readlines()[1:]:
    try:
        print(line.strip(), "->", *repr(eval(line)).split())
    except IndexError:
        print(line.strip(), "-> IndexError")
"""


def printed(result):
    assert result["exit_code"] == 0, result["stderr"]
    return result["stdout"]


def test_integer_expressions_print_what_they_print_natively(run):
    lines = Path(__file__).with_name("numpy_expressions.txt").read_text()
    native = subprocess.run(
        [sys.executable, "-c", EVALUATE], input=lines, capture_output=True, text=True, check=True
    )
    assert printed(run(EVALUATE, stdin=lines)).splitlines() == native.stdout.splitlines()


@pytest.mark.parametrize("name", ["_core/tests/test_item_selection.py", "lib/tests/test_histograms.py"])
def test_a_sample_of_numpys_own_tests_passes(name):
    result = run_file(name)
    assert (result["failures"], result["passed"] > 50) == ([], True)


def test_importing_costs_next_to_no_fuel(run):
    imports = "import numpy.fft, numpy.linalg, numpy.random, numpy.testing, pytest, sortedcontainers"
    assert run(imports)["fuel"] < run("import os, sys")["fuel"] + 1_000_000


def test_random_numbers_and_fuel_follow_from_the_seed(run):
    source = "import numpy as np\nprint(np.random.rand(), np.random.default_rng().random(), sep='\\n')"
    first, again, other = (run(source, "--seed", seed) for seed in [1, 1, 2])
    assert first == again
    assert not set(printed(first).split()) & set(printed(other).split())


def test_long_doubles_are_rounded_correctly(run):
    source = """
        import operator, random, numpy as np
        from fractions import Fraction
        exact = lambda x: Fraction(*x.as_integer_ratio())
        def draw():
            size = np.longdouble(random.getrandbits(63)) + np.longdouble(random.random())
            return np.ldexp(size, random.randint(-90, 30)) * random.choice([1, -1])
        for _ in range(200):
            a, b = draw(), draw()
            for apply in [operator.add, operator.sub, operator.mul, operator.truediv]:
                got, wanted = apply(a, b), apply(exact(a), exact(b))
                assert 2 * abs(exact(got) - wanted) <= exact(
                    np.ldexp(np.longdouble(1), int(np.frexp(got)[1]) - 113))
            assert (a < b, a >= b, a == a) == (exact(a) < exact(b), exact(a) >= exact(b), True)
            assert float(a) == float(exact(a))
            assert abs(a) >= 2**63 or np.array(a).astype(int) == int(exact(a))
        special = [0.0, -0.0, 5e-324, 1.0, -2.0, np.inf, -np.inf, np.nan]
        x, y = np.meshgrid(special[:2] + special[3:], special[:2] + special[3:])
        for apply in [np.add, np.subtract, np.multiply, np.divide, np.less, np.greater_equal, np.equal]:
            assert repr(apply(x.astype("g"), y).astype(float).tolist()) == repr(apply(x, y).astype(float).tolist())
        print(np.array(special, "g").astype(float).tolist(), np.array([2**64 - 1], "u8").astype("g").astype("u8"))
    """
    assert printed(run(source)) == "[0.0, -0.0, 5e-324, 1.0, -2.0, inf, -inf, nan] [18446744073709551615]\n"


def test_functions_that_lack_a_parameter_in_c_can_be_called(run):
    source = """
        import copy, numpy as np
        a = np.zeros(1)
        a.dtype = int
        print(np.append(a, 1), np.ediff1d(a), copy.copy(np.int64(2)), copy.copy(np.float64(2)))
    """
    assert printed(run(source)) == "[0 1] [] 2 2.0\n"


@pytest.mark.parametrize(
    "call",
    [
        "choose([2**32], [[1]])",
        "partition([1, 2], 2**32)",
        "ravel_multi_index(([2**32], [0]), (2, 2))",
        "repeat([1], [2**32 + 1])",
        "add.at(arange(2), [2**32], 1)",
        "random.geometric(1e-13)",
    ],
)
def test_what_does_not_fit_32_bits_is_an_error(run, call):
    last = run(f"from numpy import *\n{call}")["stderr"].splitlines()[-1]
    assert last.startswith(("ValueError", "IndexError", "OverflowError"))


def test_files_print_options_and_the_memory_limit_work(run):
    source = """
        import sys, numpy as np
        from numpy import *
        arange(2).tofile("b")
        assert fromfile("b", int).tolist() == fromfile(sys.stdin, int, sep=" ").tolist() == [0, 1]
        np.save("a.npy", np.arange(3)), np.savetxt("a.txt", [4, 5]), np.savez("a.npz", x=[6])
        np.set_printoptions(threshold=sys.maxsize, legacy=False)
        print(np.load("a.npy"), np.loadtxt("a.txt"), np.load("a.npz")["x"], np.float64(0.5))
    """
    assert printed(run(source, stdin="0\n1\n")) == "[0 1 2] [4. 5.] [6] 0.5\n"
    assert run("import numpy\nnumpy.ones(10**8)")["limit"] == "memory"
