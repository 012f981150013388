"""`workbench layout`."""

import csv
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from .. import matrix as mx
from ..matrix import tables
from ..matrix.architectures import ARCHITECTURES, WGMMA, has_wgmma
from ..matrix.tiles import instruction_of
from ..runtime.errors import InputError
from . import options as o
from .output import answer, reporting, table

Reply = tuple[dict[str, Any], Callable[[], object]]


def _sizes(flag: str, text: str, form: str, most: int) -> list[int]:
    parts = re.split("[xX×,]", text)
    if not 2 <= len(parts) <= most or not all(re.fullmatch(r" *[0-9]{1,9} *", p) for p in parts):
        raise InputError(f"{flag} takes {form}, not '{text}'.")
    return [int(part) for part in parts]


def _listing(arch: str | None, wave: int | None) -> Reply:
    more = mx.instructions(WGMMA) if arch is None or has_wgmma(arch) else []
    found = [e for e in dict.fromkeys([*mx.instructions(arch), *more]) if wave in (None, e.wave)]
    if not found:
        sizes = " or ".join(map(str, sorted({each.wave for each in mx.instructions(arch)})))
        raise InputError(f"--wave takes {sizes}{f' on {arch}' * bool(arch)}, not {wave}.")
    rows = (
        (
            *(each.arch, each.name, each.wave, each.blocks, each.cycles or ""),
            "/".join(str(each.layout(x).registers) if x in each.matrices else "-" for x in "ABD"),
            " ".join([*each.modifiers, *["(unconfirmed)"] * (not each.confirmed)]),
        )
        for each in found
    )
    headings = ("arch", "instruction", "lanes", "blocks", "cycles", "A/B/D registers", "modifiers")
    return {"instructions": [each.to_dict() for each in found]}, lambda: table(headings, rows)


def _layouts(
    subject: mx.Instruction | mx.Tile, name: str, modifiers: dict[str, int], stored: dict[str, Any]
) -> list[mx.Layout | mx.SharedLayout]:
    """`stored` has the flags that were given about shared memory. With any, A is there too."""
    one = instruction_of(subject)
    if name and (stored or (one._is_wgmma and name.upper() == "B")):
        return [one.shared(name, **stored)]
    found = [subject.layout(each, **modifiers) for each in ([name] if name else one.matrices)]
    is_shared = not name and (stored or one._is_wgmma)
    return [found[0], *([one.shared("B", **stored)] if is_shared else []), *found[1:]]


def layout(
    instruction: Annotated[
        str | None,
        typer.Argument(
            help="Its name in assembly or LLVM, or its builtin.", show_default="list them all"
        ),
    ] = None,
    arch: Annotated[
        str | None, typer.Option(help=f"{', '.join(ARCHITECTURES)}, or a target such as gfx942.")
    ] = None,
    matrix: Annotated[
        str | None, typer.Option(help="A, B, C, D, index, scale_a or scale_b.", show_default="all")
    ] = None,
    cbsz: Annotated[int, typer.Option(help="Broadcast A within groups of 2^cbsz blocks.")] = 0,
    abid: Annotated[int, typer.Option(help="The block of each group that is broadcast.")] = 0,
    blgp: Annotated[int, typer.Option(help="The pattern of B's lanes.")] = 0,
    opsel: Annotated[int, typer.Option(help="The part of a register that is used.")] = 0,
    swizzle: Annotated[
        int | None,
        typer.Option(help="For wgmma, the swizzle's bytes: 128, 64, 32 or 0.", show_default="128"),
    ] = None,
    transposed: Annotated[
        bool, typer.Option("--transposed", help="For wgmma, store lines along m or n, not k.")
    ] = False,
    wave: Annotated[
        int | None, typer.Option(help="The lanes in a wave: on RDNA, 32 or 64.", show_default="32")
    ] = None,
    tile: Annotated[
        str | None, typer.Option(metavar="MxN[xK]", help="Show a wave's tile of this shape.")
    ] = None,
    waves: Annotated[
        str | None, typer.Option(metavar="MxN", help="Show a grid of so many waves.")
    ] = None,
    by_lane: Annotated[bool, typer.Option("--by-lane", help="Show what each lane holds.")] = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print a row for each element.")] = False,
    formulas: Annotated[bool, typer.Option("--formulas", help="Print C macros.")] = False,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Write the viewer to this page.")
    ] = None,
    force: o.Force = False,
    as_json: o.Json = False,
) -> None:
    """Show which lane and register holds each element of a matrix instruction. Needs no GPU."""

    def reply() -> Reply:
        if by_lane + as_csv + formulas > 1 or as_csv + as_json > 1:
            raise InputError("Choose one of --by-lane, --csv and --formulas; --csv is not JSON.")
        chosen = {"cbsz": cbsz, "abid": abid, "blgp": blgp, "opsel": opsel}
        stored: dict[str, Any] = {"transposed": True} if transposed else {}
        stored |= {} if swizzle is None else {"swizzle": swizzle}
        if instruction is None:
            if any(
                (matrix, stored, tile, waves, by_lane, as_csv, formulas, html, *chosen.values())
            ):
                raise InputError("Name an instruction. `workbench layout` alone lists them.")
            return _listing(arch, wave)
        one = mx.instruction(instruction, arch, wave=wave)
        subject: mx.Instruction | mx.Tile = one
        data: dict[str, Any] = {"instruction": one.to_dict(), "confirmed": one.confirmed}
        if tile or waves:
            down, across = _sizes("--waves", waves, "2x2 or the like", 2) if waves else (1, 1)
            sizes = _sizes("--tile", tile, "64x64, 64x64x16 or the like", 3) if tile else []
            subject = one.tile(*sizes, waves=(down, across))
            data["issues"] = [each.to_dict() for each in subject.issues(**chosen)]
        data["modifiers"] = chosen = subject._checked(chosen)
        layouts = _layouts(subject, matrix or "", chosen, stored)
        in_registers = [each for each in layouts if isinstance(each, mx.Layout)]
        if (as_csv or by_lane) and not in_registers:
            raise InputError("No lane holds a matrix in shared memory. Use --json or --formulas.")
        maps = {
            e.matrix: e.to_dict() | ({"formulas": e.formulas()} if formulas else {})
            for e in layouts
        }
        data |= (
            {"matrix": layouts[0].matrix, **maps[layouts[0].matrix]} if matrix else {"maps": maps}
        )
        if html:
            path = subject.save(html, force=force, **chosen)
            return data | {"html": str(path)}, lambda: print(f"Wrote {path}")
        if not one.confirmed and as_csv:
            print(f"warning: {ARCHITECTURES[one.arch].evidence}")

        def show() -> None:
            if as_csv:
                rows = (row for each in in_registers for row in tables.records(each))
                csv.writer(sys.stdout, lineterminator="\n").writerows([tables.COLUMNS, *rows])
            elif formulas:
                head = re.sub(r"(?m)^", "// ", tables.preamble(subject, chosen))
                print(head, *(each.formulas() for each in layouts), sep="\n\n")
            else:
                parts = [*map(tables.by_lane, in_registers)] if by_lane else [*map(repr, layouts)]
                if isinstance(subject, mx.Tile):
                    parts.insert(0, tables.program(subject, chosen))
                print(tables.preamble(subject, chosen), *parts, sep="\n\n")

        return data, show

    with reporting(as_json):
        data, show = reply()
    answer(as_json, data, show)
