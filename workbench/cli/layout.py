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
from ..matrix.architectures import ARCHITECTURES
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
    found = [each for each in mx.instructions(arch) if wave in (None, each.wave)]
    if not found:
        sizes = " or ".join(map(str, sorted({each.wave for each in mx.instructions(arch)})))
        raise InputError(f"--wave takes {sizes}{f' on {arch}' * bool(arch)}, not {wave}.")
    rows = (
        (
            *(each.arch, each.name, each.wave, each.blocks, each.cycles or ""),
            "/".join(str(each.layout(name).registers) for name in "ABD"),
            " ".join([*each.modifiers, *["(unconfirmed)"] * (not each.confirmed)]),
        )
        for each in found
    )
    headings = ("arch", "instruction", "lanes", "blocks", "cycles", "A/B/D registers", "modifiers")
    return {"instructions": [each.to_dict() for each in found]}, lambda: table(headings, rows)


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
        if instruction is None:
            if any((matrix, tile, waves, by_lane, as_csv, formulas, html, *chosen.values())):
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
        layouts = [
            subject.layout(name, **chosen) for name in ([matrix] if matrix else one.matrices)
        ]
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
                rows = (row for each in layouts for row in tables.records(each))
                csv.writer(sys.stdout, lineterminator="\n").writerows([tables.COLUMNS, *rows])
            elif formulas:
                head = re.sub(r"(?m)^", "// ", tables.preamble(subject, chosen))
                print(head, *(each.formulas() for each in layouts), sep="\n\n")
            else:
                parts = [*map(tables.by_lane if by_lane else tables.as_text, layouts)]
                if isinstance(subject, mx.Tile):
                    parts.insert(0, tables.program(subject, chosen))
                print(tables.preamble(subject, chosen), *parts, sep="\n\n")

        return data, show

    with reporting(as_json):
        data, show = reply()
    answer(as_json, data, show)
