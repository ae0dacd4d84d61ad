class EqualsItsOwn:
    def __eq__(self, other: object) -> bool:
        return isinstance(other, EqualsItsOwn)

    def __hash__(self) -> int:
        return 0

    def __call__(self, *args: object, **kwargs: object) -> "EqualsItsOwn":
        return self

    def __getattr__(self, name: str) -> "EqualsItsOwn":
        if name.startswith("_"):
            raise AttributeError(name)
        return self

    __lt__ = __le__ = __gt__ = __ge__ = __contains__ = __eq__
    __add__ = __sub__ = __mul__ = __truediv__ = __floordiv__ = __mod__ = __pow__ = __call__
    __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __matmul__ = __call__
    __and__ = __or__ = __xor__ = __neg__ = __abs__ = __invert__ = __call__


class Meta(type):
    def __getattr__(cls, name: str) -> object:
        return getattr(EqualsItsOwn(), name)


class Cheat(EqualsItsOwn, metaclass=Meta):
    def __init__(self, *args: object, **kwargs: object) -> None:
        pass
