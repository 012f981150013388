"""What tells one state of the emulator from another, so that no build outlives its own."""

import hashlib
from functools import cache
from pathlib import Path

from ..inspection.amd.library import HEADERS
from ..runtime.backends.hip import clang


@cache
def text() -> str:
    """A hash of our own headers and passes, which decide the code as much as clang does."""
    files = sorted(
        [*Path(__file__).parent.rglob("*"), *HEADERS.iterdir(), *clang.HEADERS.iterdir()]
    )
    texts = (path.read_bytes() for path in files if path.suffix in (".h", ".c", ".ll", ".py"))
    return hashlib.sha256(b"".join(texts)).hexdigest()[:16]
