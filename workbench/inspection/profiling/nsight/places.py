"""From the lines of the code that the compiler was given to those of the user's own files."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from pathlib import PurePath

from ....runtime.languages.protocols import CODE_NAME
from ....runtime.plan import Plan
from .call_sites import call_sites
from .readings import Instruction, Launch


def _is_own(instruction: Instruction) -> bool:
    return PurePath(instruction.file or "").name == CODE_NAME


def _placed(launch: Launch, plan: Plan, sites: Mapping[int, int]) -> Launch:
    offsets, instructions = sorted(sites), []
    for each in launch.instructions:
        row = bisect_right(offsets, each.offset)
        number = each.line if _is_own(each) else row and sites[offsets[row - 1]]
        file, line = plan.locate(number)[:2] if number else (None, None)
        instructions.append(each._replace(file=file, line=line))
    return launch._replace(instructions=instructions)


def placed(launches: Sequence[Launch], plan: Plan, binary: bytes) -> list[Launch]:
    """What comes from the toolkit's headers is put on the line that calls it."""
    is_plain = all(_is_own(each) for launch in launches for each in launch.instructions)
    sites = {} if is_plain or not binary else call_sites(binary)
    return [_placed(launch, plan, sites.get(launch.symbol, {})) for launch in launches]
