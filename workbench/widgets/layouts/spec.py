"""Instructions and tiles as the plain data that the viewer's scripts draw."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import product
from typing import Any

from ...matrix import Instruction, Tile, instruction, instructions, tables
from ...matrix.architectures import ARCHITECTURES
from ...matrix.layout import AXES
from ...matrix.shared import SWIZZLES
from ...matrix.tiles import instruction_of
from ...runtime.errors import InputError
from .banks import bank_model

Subject = Instruction | Tile
#: The modifiers that can change each matrix. Any other follows opsel.
_MOVED_BY = {"A": ("cbsz", "abid"), "B": ("blgp",), "index": ("cbsz", "abid", "opsel")}
#: Only a compiler chooses these for a tile, so the menus don't offer them.
_ORDERS = ("_counts_down", "_transposed")
_SIDES = (16, 32, 64, 128)
_GRIDS = ((1, 1), (1, 2), (2, 1), (2, 2), (1, 4), (4, 1), (2, 4), (4, 2))


def choice_of(subject: Subject) -> dict[str, Any]:
    """Where the viewer's menus stand."""
    one = instruction_of(subject)
    choice = {"arch": one.arch, "name": one.name, "wave": one.wave, "tile": ""}
    if not isinstance(subject, Tile):
        return choice | {"k": one.k, "waves": "1×1"}
    waves = "×".join(map(str, subject.waves))
    choice |= {name: True for name in _ORDERS if getattr(subject, name)}
    return choice | {"tile": f"{subject.m}×{subject.n}", "k": subject.k, "waves": waves}


def chosen(choice: Mapping[str, Any]) -> Subject:
    one = instruction(choice["name"], choice["arch"], wave=choice["wave"])
    if not choice["tile"]:
        return one
    m, n, down, across = map(int, f"{choice['tile']}×{choice['waves']}".split("×"))
    orders: dict[str, Any] = {name: bool(choice.get(name)) for name in _ORDERS}
    return replace(one.tile(m, n, choice["k"], waves=(down, across)), **orders)


@cache
def usual_tiles(one: Instruction) -> list[Tile]:
    found = []
    for m, n in sorted({(one.m, one.n * one.blocks), *product(_SIDES, _SIDES)}):
        with suppress(InputError):
            found.append(one.tile(m, n))
    return found


def offered_tiles(subject: Subject) -> Iterator[Tile]:
    """Every tile that the menus reach. They also offer the sides, depth and waves of this one."""
    one = instruction_of(subject)
    if one._is_wgmma:
        return
    own = subject if isinstance(subject, Tile) else one.tile()
    sides = {(tile.m, tile.n) for tile in (*usual_tiles(one), own)}
    depths = {one.k, 2 * one.k, 4 * one.k, own.k}
    for (m, n), k, waves in product(sorted(sides), sorted(depths), sorted({*_GRIDS, own.waves})):
        with suppress(InputError):
            yield one.tile(m, n, k, waves=waves)


@cache
def menu() -> dict[str, Any]:
    """An instruction is its name, its types and its shape. The last two find its like elsewhere."""
    return {
        name: {
            "title": arch.title,
            "waves": arch.waves,
            "instructions": [
                (
                    e.name,
                    f"{'sparse ' * e.sparse}{_inputs(e)}",
                    f"{e.blocks} {e.m} {e.k} {e.d_type}",
                )
                for e in instructions(name)
                if e.wave == arch.waves[0]
            ],
        }
        for name, arch in ARCHITECTURES.items()
    }


def _inputs(one: Instruction) -> str:
    return "scaled" if one._scaled else "fp8" if one.a_type[-3:] in ("fp8", "bf8") else one.a_type


def _operand(subject: Subject, matrix: str, modifiers: Mapping[str, tuple[int, ...]]) -> Any:
    one = instruction_of(subject)
    names = [name for name in _MOVED_BY.get(matrix, ("opsel",)) if name in modifiers]
    variants = {}
    for values in product(*(modifiers[name] for name in names)):
        setting = dict(zip(names, values, strict=True))
        with suppress(InputError):  # an abid beyond its cbsz
            layout = subject.layout(matrix, **setting)
            variants[",".join(map(str, values))] = {
                "type": one._type(matrix, setting),
                "bits": layout.bits,
                "shape": layout.shape,
                "slots": layout._slots,
                "lanes": layout._lanes,
                "waves": layout._waves,
                "shared": layout._shared,
                "rotation": layout._rotation,
                "formulas": layout.formulas(),
                "effect": one._effect(matrix, setting),
            }
    return {"name": matrix, "axes": AXES[matrix], "movedBy": names, "variants": variants}


def _shared(one: Instruction, matrix: str) -> dict[str, Any]:
    """By its swizzle, and then whether it is transposed."""
    found = {}
    for swizzle, transposed in product(SWIZZLES, (False, True)):
        with suppress(InputError):
            layout = one.shared(matrix, swizzle=swizzle, transposed=transposed)
            found[f"{swizzle},{int(transposed)}"] = {
                **vars(layout),
                "type": one._type(matrix, {}),
                "axes": AXES[matrix],
                "terms": layout._terms,
                "heading": layout._heading,
                "formulas": layout.formulas(),
            }
    return found


def describe(subject: Subject, given: Mapping[str, int]) -> dict[str, Any]:
    """All that the viewer needs, for every value of the modifiers. It starts at `given`."""
    one, start = instruction_of(subject), subject._checked(dict(given))
    modifiers = {name: values for name, values in one.modifiers.items() if name in start}
    found = {
        "choice": choice_of(subject),
        "instruction": one.to_dict(),
        "evidence": ARCHITECTURES[one.arch].evidence,
        "modifiers": modifiers,
        "start": start,
        "operands": [_operand(subject, matrix, modifiers) for matrix in one.matrices],
        "tiles": [f"{tile.m}×{tile.n}" for tile in usual_tiles(one)],
        "grids": [f"{down}×{across}" for down, across in _GRIDS],
    }
    if one._is_wgmma:
        found["shared"] = {matrix: _shared(one, matrix) for matrix in "AB"}
    else:
        found["memory"] = bank_model(one.arch, one.wave)
    if isinstance(subject, Tile):
        turns = (" ".join(f"{n}:{v}" for n, v in i.modifiers.items()) for i in subject.issues())
        found["issues"] = {
            "broadcast": subject._plan.broadcast,
            "turns": list(dict.fromkeys(turns)),
            "along": {axis: (digit.size, digit.step) for axis, digit in subject._repeats.items()},
            "listing": tables.program(subject, start),
        }
    return found
