"""Counts episodes"""

from typing import Any

import roundpen_sdk as rp


# One object lasts for the whole run.
class Counter(rp.Observer):
    episodes = 0

    def after_episode(self, trace: dict[str, Any]) -> None:
        self.episodes += 1

    def after_step(self, event: dict[str, Any]) -> None:
        print(f"step {event['step']}: {self.episodes} episodes so far")
        rp.log.metric("episodes", self.episodes)
