"""A memory game: say the whole shopping list so far"""

import re

import roundpen_sdk as rp

WORDS = "apple bread cheese fish honey jam lemon milk onion pear rice salt soup sugar tea wine".split()
# A small model needs to see the game played, so two turns are played for it.
OPENING = ["Repeat the whole shopping list. Add: oil", "oil", "Add: corn", "oil, corn"]


@rp.tasks(train=3996, eval=100)
def shopping_list(split: str, index: int) -> dict[str, list[str]]:
    n = (index + (100 if split == "train" else 0)) * 1597 % 4096
    return {"items": [WORDS[n % 16], WORDS[n // 16 % 16], WORDS[n // 256]]}


class Market(rp.Environment):
    def reset(self, items: list[str]) -> rp.Turn:
        self.items, self.recalled = items, 0
        shown = [{"role": "assistant" if n % 2 else "user", "content": it} for n, it in enumerate(OPENING)]
        return rp.Turn(*shown, f"Add: {items[0]}")

    def step(self, reply: rp.Reply) -> str | rp.Turn:
        said = [word.lower() for word in re.findall("[A-Za-z]+", reply.answer)]
        if said != ["oil", "corn", *self.items[: self.recalled + 1]]:
            return rp.done()
        self.recalled += 1
        return rp.done() if self.recalled == len(self.items) else f"Add: {self.items[self.recalled]}"

    def close(self) -> dict[str, int]:
        return {"recalled": self.recalled}


@rp.reward
def share_recalled(state: dict[str, int], items: list[str]) -> rp.Grade:
    return rp.Grade(state["recalled"] / len(items), {"correct": state["recalled"] == len(items)})
