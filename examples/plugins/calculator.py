"""Arithmetic with a calculator"""

import operator
import random
import re
from typing import Any, Literal

import roundpen_sdk as rp

OPERATIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


@rp.tasks(eval=100)
def problem(split: str, index: int) -> dict[str, Any]:
    draw = random.Random(f"{split}/{index}")
    a, b, c = (draw.randrange(100, 1000) for _ in range(3))
    return {"question": f"What is {a} * {b} - {c}?", "answer": a * b - c}


class Calculator(rp.Environment):
    def reset(self, question: str) -> str:
        return f"{question} Use the calculator, and end your reply with the number."

    @rp.tool
    def calculate(self, a: float, operation: Literal["+", "-", "*", "/"], b: float) -> float:
        """Applies one operation to two numbers.

        Args:
            a: The left number.
            operation: What to do with them.
            b: The right number.
        """
        result: float = OPERATIONS[operation](a, b)
        return result


@rp.reward
def ends_with_answer(reply: rp.Reply, answer: int) -> bool:
    numbers = re.findall(r"-?[0-9]+(?:\.[0-9]+)?", reply.answer[-100:].replace(",", ""))
    return not reply.calls and not reply.cut_off and bool(numbers) and float(numbers[-1]) == answer
