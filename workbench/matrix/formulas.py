"""A layout as macros, which every dialect of C takes."""

from .layout import Digits, Layout, count, weighted


def _digit(index: str, weight: int, size: int, limit: int, step: int = 1) -> str:
    """`index / weight % size * step`, less whatever changes nothing for an index below `limit`."""
    return (
        index
        + f" / {weight}" * (weight > 1)
        + f" % {size}" * (weight * size < limit)
        + f" * {step}" * (step > 1)
    )


def _sum(terms: list[str]) -> str:
    return " + ".join(terms) or "0"


def _define(name: str, parameters: list[str], body: str) -> str:
    plain = body.isdigit() or body in (f"({each})" for each in parameters)
    return f"#define {name}({', '.join(parameters)}) {body if plain else f'({body})'}"


def macros(layout: Layout) -> str:
    name, wave_size = layout.matrix.upper(), count(layout._lanes)
    lane = "(lane)"
    if layout._rotation:
        lane = f"((lane) + {wave_size - layout._rotation}) % {wave_size}"
    places = {"(wave)": layout._waves, lane: layout._lanes, "(e)": layout._slots}
    holder = ["wave"] * bool(layout._waves) + ["lane", "e"]
    sizes = dict(zip(layout._axes, layout.shape, strict=True))
    words = dict(zip(layout._axes, ("block", "row", "col"), strict=True))
    if sizes["block"] == 1:
        del words["block"]

    def along(axis: str) -> str:
        terms = [
            (digit.step, _digit(index, weight, digit.size, count(digits), digit.step))
            for index, digits in places.items()
            for digit, weight in weighted(digits)
            if digit.axis == axis
        ]
        return _sum([text for _, text in sorted(terms, reverse=True)])

    def place(digits: Digits) -> str:
        terms = [
            str(d.step * weight)
            if d.axis == "only"
            else _digit(f"({words[d.axis]})", d.step, d.size, sizes[d.axis], weight)
            for d, weight in weighted(digits)
            if d.axis != "copy" and (d.axis != "only" or d.step)
        ]
        return _sum(terms[::-1])

    conditions = [
        f"{_digit(index, weight, digit.size, count(digits))} == {digit.step}"
        for index, digits in places.items()
        for digit, weight in weighted(digits)
        if digit.axis == "only"
    ]
    lines = [
        f"// {layout.matrix}: a lane's registers are an array of {layout.bits}-bit elements e.",
        f"#define {name}_ELEMENTS {count(layout._slots)}",
    ]
    if layout._shared:
        lines += [f"// {count(layout._shared)} places of the matrix share each. This is the first."]
    lines += [_define(f"{name}_{word.upper()}", holder, along(a)) for a, word in words.items()]
    if conditions:
        lines += ["// The instruction touches only these."]
        lines += [_define(f"{name}_USED", holder, " && ".join(conditions))]
    found = {"WAVE": place(layout._waves)} if layout._waves else {}
    found |= {"LANE": place(layout._lanes), "E": place(layout._slots)}
    if layout._rotation:
        found["LANE"] = f"({found['LANE']} + {layout._rotation}) % {wave_size}"
    copied = len(layout.lane_copies) * len(layout.wave_copies) > 1
    lines += [f"// Where {'the first copy of ' * copied}an element is."]
    lines += [_define(f"{name}_{what}", [*words.values()], body) for what, body in found.items()]
    return "\n".join(lines)
