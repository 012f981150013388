"""What one of NVIDIA's binaries tells of its kernel."""

import io
import struct
from collections.abc import Iterator

#: Attributes in a cubin's `.nv.info` sections, and the format whose values have a length.
_PARAMETER, _LARGE_PARAMETER, _REGISTERS, _STACK, _SIZED = 0x17, 0x45, 0x2F, 0x11, 4


def _attributes(cubin: bytes, section: str) -> Iterator[tuple[int, bytes]]:
    from elftools.elf.elffile import ELFFile

    found = ELFFile(io.BytesIO(cubin)).get_section_by_name(section)
    data, at = found.data() if found else b"", 0
    while at < len(data):
        form, attribute, length = struct.unpack_from("<BBH", data, at)
        length *= form == _SIZED
        yield attribute, data[at + 4 : at + 4 + length]
        at += 4 + length


def parameter_bytes(cubin: bytes, symbol: str) -> list[int]:
    """The size of each parameter, as the binary tells the driver."""
    sizes = {}
    for attribute, value in _attributes(cubin, f".nv.info.{symbol}"):
        if attribute in (_PARAMETER, _LARGE_PARAMETER):
            _, ordinal, _, packed = struct.unpack("<IHHI", value)
            sizes[ordinal] = packed >> 18 if attribute == _PARAMETER else packed & 0xFFFF
    return [sizes[ordinal] for ordinal in sorted(sizes)]


def _most(cubin: bytes, wanted: int) -> int:
    found = (value for attribute, value in _attributes(cubin, ".nv.info") if attribute == wanted)
    return max((int(struct.unpack("<II", value)[1]) for value in found), default=0)


def usage(cubin: bytes) -> tuple[int, int]:
    """One thread's registers, and the bytes of its stack."""
    return _most(cubin, _REGISTERS), _most(cubin, _STACK)
