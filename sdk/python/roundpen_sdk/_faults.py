"""The ways in which a plugin says what is wrong."""


class Fault(Exception):
    """Once the policy has replied, every fault but `UnavailableError` earns it the floor, as does any
    other exception."""


class SettingsError(Fault):
    """The settings are wrong: the run stops before it starts."""


class TaskError(Fault):
    """This task cannot be played or graded: it is left out, and counted."""


class RejectedError(Fault):
    """What the policy wrote was refused, and would be again."""


class UnavailableError(Fault):
    """Something outside failed: it is tried again, then left out. Never raise this for anything that the
    policy can cause."""


class LimitError(Fault):
    """Code that the policy wrote met a limit: the episode's outcome is `limit`."""


class ParseError(Exception):
    """A parser found no action. The message is feedback for the policy."""
