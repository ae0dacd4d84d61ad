"""Wrong replies that are made to keep the math checker busy."""

from support.binary import Json

MEGABYTE = 1 << 20
# Each gold answer leads into other comparisons.
GOLDS = [
    "7",
    r"\sqrt{x} + \lfloor n/2 \rfloor",
    "y = 2x + 1",
    r"1 < x \le 2",
    ", ".join(map(str, range(7, 60))),
]


def joined(pattern: str, sign: str = "+", size: int = 8000) -> str:
    """As many terms as fit in `size`. Each has another number in the place of `N`."""
    count = size // (len(pattern) + len(sign) + 3 * pattern.count("N"))
    return sign.join(pattern.replace("N", str(number)) for number in range(100, 100 + count))


def nested(pattern: str, depth: int) -> str:
    before, after = pattern.split("@")
    return before * depth + "2" + after * depth


ANSWERS = {
    "a tower": "9^{9^{9^9}}",
    "a factorial": "(10^9)!",
    "large factorials": joined("(8000+N)!"),
    "large binomials": joined(r"\binom{16000}{7000+N}"),
    "large powers": joined("N^{12000}"),
    "large fractions": joined(r"\frac{3^{9000}}{N^{2000}+1}"),
    "a long product": joined(r"\frac{N^{99}+1}{N^{98}+7}", "*"),
    "large roots": joined(r"\sqrt[5]{N^{500}+1}"),
    "large exact roots": joined(r"\sqrt[3]{N^{9000}}"),
    "large divisors": joined(r"\gcd(N^{5000}+1, 7^{19000})"),
    "precise series": joined(r"\sin(N^{-90})"),
    "precise logarithms": joined(r"\ln(N^{90})"),
    "complex powers": joined(r"(-N)^{\arctan N}"),
    "powers of one": joined("(-1)^{N^{9000}}"),
    "long digits": "9" * 8000,
    "a long period": r"0.\overline{" + "142856" * 1300 + "}",
    "large exponents": joined("N.1e-999"),
    "many variables": joined("x_{N}"),
    "many guesses": joined(r"\sqrt{N}", ","),
    "many equations": joined("y = Nx", ","),
    "many conditions": joined("x^2 < N", ","),
    "a long chain": joined("Nx", "<"),
    "many intervals": joined("(N, N.5)", r"\cup"),
    "many signs": joined(r"\pm N \pm 1 \pm 2 \pm 3", ","),
    "matrix products": joined(r"\begin{pmatrix}N&1\\1&x\end{pmatrix}", ""),
    "a determinant": r"\begin{vmatrix}" + r"\\".join(["&".join("123456789" * 3)] * 27) + r"\end{vmatrix}",
    "many units": "1" + r"\text{ kilometers}" * 400,
    "many events": joined("P(P(N", ""),
    "many connectives": joined(r"x > N \land x < N.5", r"\lor "),
    "deep brackets": nested("(@)", 3000),
    "deep roots": nested(r"\sqrt{x+@}", 30),
    "deep calls": nested("f(1,@)", 30),
    "deep sets": nested(r"\{7,\pm@\}", 20),
    "deep roundings": nested(r"(@\approx 3)", 60),
    "deep equations": nested("(x=@)", 60),
}
FILLINGS = [
    "<",
    "<<<h",
    "<thi",
    "{",
    "}",
    "$",
    "$1 ",
    "\\",
    r"\(",
    r"\(\[",
    r"\begin{align",
    "1",
    "1,",
    "1 ",
    "1 + ",
    "( 1 ",
    "x",
    "é",
    "有1",
    "\n",
    "#### ",
]
FILLINGS += [
    r"\boxed",
    r"\boxed{",
    r"\boxed{1}",
    r"\boxed 1 ",
    "</think>",
    "<answer>",
    "<answer>1 2",
    "the answer is 1 ",
    "1 (a ",
    "1 or \\boxed{1} but ",
    "the answer is 1 if 1 (ab, but 1 ",
    "1 cm or ",
    "$1 or ",
    "1=1 ",
    "1 is or b ",
]


def rows() -> list[Json]:
    boxed = {name: rf"\boxed{{{answer}}}" for name, answer in ANSWERS.items()}
    long = {f"a megabyte of {part!r}": part * (MEGABYTE // len(part.encode())) for part in FILLINGS}
    long["a megabyte of boxes"] = joined(r"\boxed{N}", " ", MEGABYTE)
    long["a box and many corrections"] = r"\boxed{1}" + "Wait, the answer is 1 or 2 cm, but " * 30_000
    for size in (8000, 200_000):
        rivals = "x+1 or " * 30
        long[f"a box of {size} bytes among guesses"] = rf"{rivals}\boxed{{{'1+' * (size // 2)}1}} or {rivals}"
    cases = [(gold, *case) for gold in GOLDS for case in boxed.items()] + [
        ("7", *case) for case in long.items()
    ]
    return [{"name": name, "gold": gold, "completion": reply} for gold, name, reply in cases]
