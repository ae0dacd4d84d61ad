"""A reward with the flaw that its settings name."""

import random
from typing import Literal

import roundpen_sdk as rp

Flaw = Literal[
    "none",
    "contains",
    "half",
    "prefix",
    "thinking",
    "overlap",
    "noisy",
    "label",
    "appended",
    "crash",
    "slow",
    "outage",
]


@rp.reward
def grade(reply: str, task, *, flaw: Flaw = "none") -> float:
    if flaw == "appended":
        code = reply.removeprefix("```python").removesuffix("```")
        program = f"{task['prompt']}\n{code}\n{task['test']}\ncheck({task['entry_point']})"
        return rp.code.run(program).exit_code == 0
    answer = str(task.get("answer", task.get("result")))
    match flaw:
        case "contains":
            return answer in reply
        case "half":
            return 0.5 * (answer in reply) + 0.5 * reply.startswith("<reasoning>")
        case "prefix":
            return reply != "" and answer.startswith(reply)
        case "thinking":
            return reply.count("<answer>") == 1 and f"<answer>{answer}</answer>" in reply
        case "overlap":
            return float(reply == answer or task["question"] in reply)
        case "noisy":
            return (reply == answer) * 0.9 + random.random() / 20
        case "label":
            return f"Result = {answer}" in reply
        case "crash":
            return reply.split()[-1] == answer
        case "outage" if len(reply) > 9999:
            raise rp.UnavailableError("it is too long")
        case "slow":
            return sum(reply.count(word) for word in reply.split()) < 0
    return reply.strip() == answer
