"""From the configurations of `triton.autotune` to knobs."""

import ast
from collections.abc import Collection, Iterator, Mapping, Sequence

from ....runtime.errors import Location, TemplateError
from ....runtime.plan import Directive
from ....runtime.values import Value, Values
from .library import CONFIG_OPTIONS
from .values import Autotune, Record, Unknown, text_of

#: So many settings of the earlier knobs fit in one condition.
_A_LINE = 40


def _value(given: object) -> Value:
    value = ast.literal_eval(text_of(given))
    if isinstance(value, tuple):
        raise Unknown("it is neither a number, a word nor one of Triton's types")
    return int(value) if isinstance(value, bool) else value


def settings_of(
    autotune: Autotune, configs: Sequence[Record], defaults: Mapping[str, object]
) -> list[Values]:
    """Each configuration's values. One that it leaves out has its parameter's default."""
    rows = [
        config.fields["kwargs"] | {name: config.fields[name] for name in CONFIG_OPTIONS}
        for config in configs
    ]
    names = dict.fromkeys(name for row in rows for name in row)
    for name in ("num_ctas", "maxnreg"):
        if all(row[name] == CONFIG_OPTIONS[name] for row in rows):
            names.pop(name, None)
    found: list[Values] = []
    for config, row in zip(configs, rows, strict=True):
        where = config.fields.get("where", autotune.where)
        if config.fields["ir_override"] is not None:
            raise TemplateError("A configuration's ir_override can't be honoured.", where)
        found.append({})
        for name in names:
            try:
                found[-1][name] = _value(row[name] if name in row else defaults[name])
            except (Unknown, KeyError) as error:
                reason = error.reason if isinstance(error, Unknown) else "this one leaves it out"
                raise TemplateError(f"{name} can't be a knob, since {reason}.", where) from None
    return found


def exactly(rows: Sequence[Values], where: Location) -> Iterator[Directive]:
    """Knobs that allow only these configurations. Each one's values follow the earlier knobs."""
    names = [*rows[0]]
    for count, name in enumerate(names):
        every = tuple(dict.fromkeys(row[name] for row in rows))
        yield Directive("tune", name, every, {}, "", where)
        after: dict[tuple[Value, ...], dict[Value, None]] = {}
        for row in rows:
            after.setdefault(tuple(row[n] for n in names[:count]), {})[row[name]] = None
        groups: dict[tuple[Value, ...], list[tuple[Value, ...]]] = {}
        for earlier, values in after.items():
            if len(values) < len(every):
                groups.setdefault(tuple(values), []).append(earlier)
        for listed, cases in groups.items():
            for start in range(0, len(cases), _A_LINE):
                condition = f"({', '.join(names[:count])},) in {(*cases[start : start + _A_LINE],)}"
                yield Directive("tune", name, listed, {}, condition, where)


def as_starts(
    rows: Sequence[Values], declared: Collection[str], where: Location
) -> Iterator[Directive]:
    """Knobs that combine freely with the `declared` ones, and the configurations to try first."""
    for name in (name for name in rows[0] if name not in declared):
        yield Directive("tune", name, tuple(dict.fromkeys(r[name] for r in rows)), {}, "", where)
    for row in rows:
        yield Directive("start", "", (), {name: repr(v) for name, v in row.items()}, "", where)
