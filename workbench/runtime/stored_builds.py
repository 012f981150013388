"""Machine code that is stored with a winner, for a compiler that production doesn't have.

It is part of the winner's proof, and so goes wherever that goes.
"""

import json
import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from .backends.protocols import Compiled
from .binding import render
from .build_cache import decoded, encoded
from .devices import Device
from .languages.protocols import GENERAL, Build, Compiler
from .plan import Scope
from .values import canonical


def is_stored(compiler: Compiler) -> bool:
    return bool(getattr(compiler, "is_stored", False))


def with_builds(proof: str, device: Device, builds: Iterable[Compiled]) -> str:
    """Both proofs are JSON. The first may be empty, and then the second has no samples."""
    bare = (
        replace(each, build=each.build._replace(source=""), assembly="", intermediate="")
        for each in builds
    )
    texts = [b64encode(zlib.compress(encoded(each), 9)).decode() for each in bare]
    data = json.loads(proof) if proof else {"sizes": {}, "inputs": {}, "samples": []}
    return canonical(data | {"builds": {device.architecture: texts}})


@lru_cache(256)
def _unpacked(text: str) -> Compiled:
    return decoded(zlib.decompress(b64decode(text)))


def _stored(proofs: Iterable[Mapping[str, Any]], device: Device, build: Build) -> Compiled | None:
    for proof in proofs:
        for compiled in map(_unpacked, proof.get("builds", {}).get(device.architecture, ())):
            if compiled.build[1:] == build[1:]:
                return replace(compiled, build=build)
    return None


def stored_build(
    proofs: Sequence[Mapping[str, Any]], device: Device, scope: Scope
) -> Compiled | None:
    """The one that is specialised for just this, else the general one. The proofs are its own."""
    own = _stored(proofs, device, render(scope))
    return own or _stored(proofs, device, render(Scope(scope.plan, scope, {GENERAL: 1})))
