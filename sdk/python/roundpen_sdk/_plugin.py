"""The roles in a module, and the manifest that describes them."""

from types import ModuleType
from typing import Any

from ._environment import Environment, EnvironmentRole
from ._roles import ROLE, WANTS, Observer, ObserverRole, ParserRole, RewardRole, TasksRole
from ._signature import Signature
from ._typing import Schema, read_docstring


class Plugin:
    def __init__(self, module: ModuleType) -> None:
        self.module = module
        members = list({id(member): member for member in vars(module).values()}.values())
        marked = [vars(it)[ROLE] for it in members if ROLE in getattr(it, "__dict__", {})]

        def of_kind(kind: type) -> list[Any]:
            return [role for role in marked if isinstance(role, kind)]

        self.environment: EnvironmentRole | None = self._one(
            "environment", [EnvironmentRole(it) for it in _leaves(members, Environment)]
        )
        self.tasks: TasksRole | None = self._one("tasks", of_kind(TasksRole))
        self.parser: ParserRole | None = self._one("parser", of_kind(ParserRole))
        self.reward: RewardRole | None = self._one("reward", of_kind(RewardRole))
        self.observer: ObserverRole | None = self._one(
            "observer", [ObserverRole(it) for it in _leaves(members, Observer)]
        )
        names = ["environment", "tasks", "parser", "reward", "observer"]
        self.roles = {name: role for name in names if (role := getattr(self, name))}
        if not self.roles:
            raise TypeError(
                "it defines no role; mark a function with @reward, @parser or @tasks from roundpen_sdk, "
                "or derive a class from Environment or Observer"
            )

    def _one(self, name: str, roles: list[Any]) -> Any:
        """A role that the module defines takes precedence over one that it imports."""
        roles = [role for role in roles if role.source.__module__ == self.module.__name__] or roles
        if len(roles) > 1:
            names = " and ".join(f"`{role.source.__name__}`" for role in roles)
            raise TypeError(f"{names} are each a {name}, and a plugin has one; give each a file of its own")
        return roles[0] if roles else None

    def manifest(self, name: str) -> dict[str, Any]:
        signatures: list[Signature] = [it for role in self.roles.values() for it in role.signatures]
        wanted = [getattr(role.source, WANTS, {}) for role in self.roles.values()]
        owners = [self.module, *(role.source for role in self.roles.values())]
        descriptions = [text for owner in owners if (text := read_docstring(owner)[0])]
        columns = [it.schema(it.columns) for it in signatures if it.columns]
        return {
            "name": name,
            "version": str(getattr(self.module, "__version__", "0.1.0")),
            "description": descriptions[0].splitlines()[0] if descriptions else "",
            "roles": list(self.roles),
            "settings": _merged([it.schema(it.settings, defaults=True) for it in signatures]),
            "enforce_settings": True,
            "task": _merged(columns) if columns else None,
            "grants": {
                kind: sorted({name for grants in wanted for name in grants.get(kind, [])})
                for kind in ("folders", "models", "services")
            },
            "step_rewards": self.environment is not None and self.reward is None,
            "max_turns": self.environment.max_turns if self.environment else None,
            "min_step_reward": self.environment.min_step_reward if self.environment else None,
            "task_per_file": self.environment is not None and self.environment.kind.task_per_file is True,
            "grammar": self.parser.grammar if self.parser else None,
            "parse_answer": self.parser is not None and self.parser.parse_answer,
            "events": self.observer.events if self.observer else [],
        }


def _leaves(members: list[Any], base: type) -> list[Any]:
    """The classes derived from `base` that are no base of another."""
    classes = [it for it in members if isinstance(it, type) and issubclass(it, base) and it is not base]
    return [it for it in classes if not any(other is not it and issubclass(other, it) for other in classes)]


def _merged(schemas: list[Schema]) -> Schema:
    properties: dict[str, Schema] = {}
    for schema in schemas:
        for name, part in schema["properties"].items():
            known = properties.setdefault(name, part)
            if "default" in known and "default" in part and known["default"] != part["default"]:
                raise TypeError(f"the setting `{name}` has two defaults; give it the same one in each role")
            properties[name] = part | known
    required = [name for name in properties if any(name in it.get("required", ()) for it in schemas)]
    return {"type": "object", "properties": properties, "required": required}
