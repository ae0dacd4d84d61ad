"""Plays the `workflow` plugin against a scripted executor."""

import json
from pathlib import Path

from support.binary import ROOT, Json, read_rows, roundpen, write_rows, write_run_file
from support.llm_server import Answer, prompt_of

DSL = "Plan -> [Programmer, Custom] -> Aggregate -> Verify -> Format"
REPLIES = read_rows(ROOT / "examples/workflow/replies.jsonl")
SUM = {"source": "gsm8k", "problem": "What is 6 times 7?", "ground_truth": "42"}
OPENINGS = {
    "Plan how": "Plan",
    "Write ": "Programmer",
    "The code failed": "Test",
    "Choose the": "Aggregate",
    "Solve the problem indep": "Verify",
    "Extract the": "Format",
    "Decide whether": "judge",
}


def asker(request: Json) -> str:
    """The operator that made a request. Those that are not told apart count as Custom."""
    text = prompt_of(request)
    return next((name for opening, name in OPENINGS.items() if text.startswith(opening)), "Custom")


def fenced(code: str) -> str:
    return f"```python\n{code}\n```"


def executor(answer: str = "42", **replies: object) -> Answer:
    """Only its Programmer knows the answer. The later operators copy it from what they are sent."""

    def reply(request: Json) -> object:
        name, text = asker(request), prompt_of(request)
        if name in replies:
            return replies[name]
        if name == "Aggregate":
            first = text.partition("Candidate A:\n")[2].partition("\n\nCandidate B:")[0]
            return f"<aggregated_answer>{first}</aggregated_answer>"
        return {
            "Plan": "<plan>Work it out.</plan>",
            "Programmer": fenced(f"def solve():\n    return {answer[::-1]!r}[::-1]"),
            "Verify": "<is_correct>true</is_correct>",
            "Format": text.partition("Output of the previous step:\n")[2].partition("\n")[0],
        }.get(name, "I am not sure.")

    return reply


def add(*operators: str) -> list[str]:
    return [f"<action>add</action><operator>{it}</operator><prompt>Take care.</prompt>" for it in operators]


def play(
    folder: Path, row: Json, llm: Json, replies: list[str] | None = None, status: int = 0, **env: object
) -> Json:
    """The trace of one episode. `llm` has the tables of the models that are granted."""
    tasks = write_rows(folder / "tasks.jsonl", [row])
    table = {"plugin": "workflow", "data": tasks, "grants": {"models": list(llm)}, "retries": 0} | env
    run_file = write_run_file(folder / "run.toml", llm=llm, env=[table])
    script = write_rows(folder / "replies.jsonl", replies or REPLIES)
    trace: Json = json.loads(roundpen("play", run_file, "--replies", script, status=status).stdout)
    return trace
