"""Guess a number from 1 to 9, with hints"""

import re

import roundpen_sdk as rp


@rp.tasks
def secrets() -> list[dict[str, int]]:
    # With so few tasks, none is held out. To hold some out, take a parameter `split`.
    return [{"secret": number} for number in range(1, 10)]


class Guess(rp.Environment):
    min_step_reward = -0.1

    # One object plays one episode. The parameters of `reset` are columns of the task.
    def reset(self, secret: int) -> str:
        self.secret = secret
        return "Guess my number from 1 to 9. Reply with one digit."

    def step(self, reply: rp.Reply) -> rp.Turn:
        digit = re.search("[0-9]", reply.answer)
        if digit is None:
            return rp.Turn("Reply with one digit.", reward=-0.1)
        if int(digit[0]) == self.secret:
            return rp.done(reward=1)
        return rp.Turn("Higher." if int(digit[0]) < self.secret else "Lower.", reward=-0.1)
