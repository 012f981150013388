"""What one of AMD's binaries tells of its kernels and variables."""

import io
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgpack
from elftools.elf.elffile import ELFFile

#: The type of the note that holds the metadata, in LLVM's "AMDGPU Backend" guide.
_METADATA = 32


class Kernel(NamedTuple):
    parameter_bytes: list[int]
    registers: int
    local_bytes: int
    spilled_bytes: int
    stack_bytes: int
    #: Whether it may wait at a barrier across the grid.
    is_cooperative: bool


def _kernel(about: dict[str, Any]) -> Kernel:
    kinds = [(each[".value_kind"], each[".size"]) for each in about.get(".args", ())]
    return Kernel(
        [size for kind, size in kinds if not kind.startswith("hidden_")],
        about[".vgpr_count"],
        about[".group_segment_fixed_size"],
        4 * about.get(".vgpr_spill_count", 0),
        about[".private_segment_fixed_size"],
        # One that calls a function is given every hidden argument, in case that reads it.
        "hidden_multigrid_sync_arg" in dict(kinds) and "hidden_default_queue" not in dict(kinds),
    )


def kernels(binary: bytes) -> dict[str, Kernel]:
    """By their symbols."""
    sections: Any = ELFFile(io.BytesIO(binary)).iter_sections("SHT_NOTE")
    notes = (note for section in sections for note in section.iter_notes())
    texts = (note["n_descdata"] for note in notes if note["n_type"] == _METADATA)
    listed = (each for text in texts for each in msgpack.unpackb(text)["amdhsa.kernels"])
    return {each[".name"]: _kernel(each) for each in listed}


def variables(binary: bytes) -> Iterator[str]:
    """The symbols of those that the host can reach."""
    tables: Any = ELFFile(io.BytesIO(binary)).iter_sections("SHT_DYNSYM")
    for table in tables:
        yield from (s.name for s in table.iter_symbols() if s["st_info"]["type"] == "STT_OBJECT")
