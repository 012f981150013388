"""Which line of the user's code each instruction was inlined at, from a binary's line table.

A report gives only the innermost line, which for CUB or libcu++ lies in the toolkit's headers.
NVIDIA's table adds one opcode to DWARF's, which names the row of the caller. pyelftools skips it.
"""

import io
from collections.abc import Iterator, Mapping
from typing import Any

from ....runtime.languages.protocols import CODE_NAME

_COPY, _ADVANCE, _ADVANCE_LINE, _SET_FILE, _CONSTANT_ADVANCE, _FIXED_ADVANCE = 1, 2, 3, 4, 8, 9
_END, _SET_ADDRESS, _INLINED_AT = 1, 2, 0x90
#: The bytes of the two lengths and the version, which `header_length` leaves out.
_BEFORE_HEADER = 10


def _number(stream: io.BytesIO, is_signed: bool = False) -> int:
    """In LEB128."""
    value, shift, byte = 0, 0, 0x80
    while byte & 0x80:
        byte = stream.read(1)[0]
        value, shift = value | (byte & 0x7F) << shift, shift + 7
    return value - (1 << shift) if is_signed and byte & 0x40 else value


def _rows(
    data: bytes, table: Any, starts: Mapping[int, tuple[str, int]]
) -> Iterator[tuple[str, int, int]]:
    """Each row's section, offset and own line. `starts` has what each address is relocated to."""
    own = [n for n, f in enumerate(table["file_entry"], 1) if f.name.endswith(CODE_NAME.encode())]
    base, span, step = (
        table[k] for k in ("opcode_base", "line_range", "minimum_instruction_length")
    )
    stream = io.BytesIO(data)
    stream.seek(_BEFORE_HEADER + table["header_length"])
    section, offset, file, line, caller, lines = "", 0, 1, 1, 0, [0]
    while stream.tell() < 4 + table["unit_length"]:
        opcode = stream.read(1)[0]
        if opcode >= base:
            offset += (opcode - base) // span * step
            line += table["line_base"] + (opcode - base) % span
        if opcode >= base or opcode == _COPY:
            lines.append(line if file in own else lines[caller] if caller < len(lines) else 0)
            yield section, offset, lines[-1]
        elif opcode == _ADVANCE:
            offset += _number(stream) * step
        elif opcode == _CONSTANT_ADVANCE:
            offset += (255 - base) // span * step
        elif opcode == _FIXED_ADVANCE:
            offset += int.from_bytes(stream.read(2), "little")
        elif opcode == _ADVANCE_LINE:
            line += _number(stream, is_signed=True)
        elif opcode == _SET_FILE:
            file = _number(stream)
        elif opcode:
            for _ in range(table["standard_opcode_lengths"][opcode - 1]):
                _number(stream)
        elif length := _number(stream):
            end, extended = stream.tell() + length, stream.read(1)[0]
            if extended == _SET_ADDRESS:
                section, offset = starts.get(stream.tell(), ("", 0))
            elif extended == _INLINED_AT:
                caller = _number(stream)
            elif extended == _END:
                yield section, offset, 0
                file, line, caller, lines = 1, 1, 0, [0]
            stream.seek(end)


def call_sites(binary: bytes) -> dict[str, dict[int, int]]:
    """For each kernel's symbol, the line that holds from each offset on. 0 is for none."""
    from elftools.dwarf.structs import DWARFStructs
    from elftools.elf.elffile import ELFFile

    elf: Any = ELFFile(io.BytesIO(binary))
    if (section := elf.get_section_by_name(".debug_line")) is None:
        return {}
    starts, symbols = {}, elf.get_section_by_name(".symtab")
    for name in (".rel.debug_line", ".rela.debug_line"):
        relocations = elf.get_section_by_name(name)
        for each in relocations.iter_relocations() if relocations else ():
            symbol = symbols.get_symbol(each["r_info_sym"])
            offset = symbol["st_value"] + each.entry.get("r_addend", 0)
            starts[each["r_offset"]] = elf.get_section(symbol["st_shndx"]).name, offset
    data = section.data()
    header = DWARFStructs(True, 32, 8).Dwarf_lineprog_header.parse(data)
    found: dict[str, dict[int, int]] = {}
    for name, offset, line in _rows(data, header, starts):
        lines = found.setdefault(name.removeprefix(".text."), {})
        if line or offset not in lines:
            lines[offset] = line
    return found
