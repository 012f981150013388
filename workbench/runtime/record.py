"""Frozen records for the types that a lookup needs.

Importing `dataclasses` and generating its methods would take a third of a first lookup's time.
"""

from typing import Any, ClassVar, Self, dataclass_transform


@dataclass_transform(frozen_default=True)
class Record:
    """Annotations name the fields. Those with a leading underscore are not shown or compared."""

    _fields: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls) -> None:
        cls._fields = (*cls._fields, *cls.__annotations__)

    def __init__(self, *values: Any, **named: Any) -> None:
        given = dict(zip(self._fields[: len(values)], values, strict=True), **named)
        for name in self._fields:
            self.__dict__[name] = given.pop(name) if name in given else getattr(type(self), name)
        if given:
            raise TypeError(f"{type(self).__name__} has no field '{min(given)}'")

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"A {type(self).__name__} can't be changed.")

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._asdict() == other._asdict()

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={value!r}" for name, value in self._asdict().items())
        return f"{type(self).__name__}({shown})"

    def _asdict(self) -> dict[str, Any]:
        return {name: self.__dict__[name] for name in self._fields if name[0] != "_"}

    def _replace(self, **changes: Any) -> Self:
        return type(self)(**{name: self.__dict__[name] for name in self._fields} | changes)
