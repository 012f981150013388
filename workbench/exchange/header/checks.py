"""What checks have shown of a configuration, as C tables: its bounds, proofs and failures."""

import hashlib
import json
import zlib
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from ...runtime.catalogue import Catalogue
from ...runtime.coverage import Coverage, checker
from ...runtime.devices import Device
from ...runtime.errors import DatabaseError
from ...runtime.failures import failed_trials
from ...runtime.layout import SALVAGE
from ...runtime.plan import Plan
from ...runtime.proof import Proof
from ...runtime.shipped import built_in
from ...runtime.sources import Versioned, is_built_in
from ...runtime.values import canonical, describe
from .declarations import Code, Declarations, function, pieces, row
from .spelling import listing, translate


def _spelt(place: Sequence[str]) -> str:
    """A `checker` as `wbi_identify` in c/proof.h spells it."""
    return "\n".join(place)


def _parts(c: Declarations, proof: Proof) -> Iterator[Code]:
    for name, stock in sorted(proof.inputs.items()):
        seed = Code(f"{zlib.crc32(name.encode())}u")
        yield row(name, 0, 0, seed, c.texts("stock", pieces(stock)))
    for name, width, is_float, *arrays in proof.samples:
        offsets, lows, spans = map(b64decode, arrays)
        if width not in (1, 2, 4, 8) or not len(offsets) * width == 4 * len(lows) == 4 * len(spans):
            raise ValueError("the arrays of its samples don't match")
        text = b64encode(offsets + lows + spans).decode()
        yield row(name, width, is_float, 0, c.texts("samples", pieces(text)))


class Checks:
    """Those of one kernel, whose tables go into `c`."""

    def __init__(self, c: Declarations, catalogue: Catalogue, name: str) -> None:
        #: By name, the function that holds each proof. Kernels share them, so they stand apart.
        self.proofs: dict[str, str] = {}
        self._c, self._catalogue, self._name = c, catalogue, name
        self._own_cases: dict[str | None, Code] = {}

    def bounds(self, plan: Plan, coverage: Coverage) -> Code | None:
        """The `require` lines that hold its scalars to the values that were checked."""
        added = coverage.restricted(plan).directives[len(plan.directives) :]
        rows = [
            row(Code("WBI_REQUIRE"), "", *map(translate, (d.values[0], d.condition)), d.values[0])
            for d in added
        ]
        end = row(0, *[None] * 4)
        return self._c.table("wbi_directive", "scalars checked", rows, end) if rows else None

    def checkers(self, device: Device, coverage: Coverage | None) -> Code:
        places = map(_spelt, [checker(device), *(coverage.devices if coverage else ())])
        return self._c.texts(f"checked on {device.backend} {device}", sorted(set(places)))

    def cases(self, source: Versioned, coverage: Coverage | None) -> Code | None:
        """None if no proof is asked for, and an empty table if none could be made."""
        if is_built_in(self._name, source):
            return self.shipped_cases
        if coverage is None:
            return None
        if (digest := coverage.proof) not in self._own_cases:
            found = self._catalogue.rows("SELECT data FROM proofs WHERE digest = ?", digest)
            rows = [self._case({}, stored["data"]) for stored in found]
            self._own_cases[digest] = self._cases(
                f"cases {digest[:8]}" if digest else "no cases", rows
            )
        return self._own_cases[digest]

    @cached_property
    def shipped_cases(self) -> Code:
        base = built_in(self._name)
        assert base is not None
        lines = map(json.loads, base.proofs_path.read_text("utf-8").splitlines())
        return self._cases("cases", [self._case(options, canonical(p)) for options, p in lines])

    def _cases(self, label: str, rows: list[Code]) -> Code:
        return self._c.table("wbi_case", label, rows, row(None, None))

    def _case(self, options: Mapping[str, Any], text: str) -> Code:
        digest = hashlib.sha256(text.encode()).hexdigest()[:16]
        if (name := f"wbi_proof_{digest}") not in self.proofs:
            c = Declarations()
            try:
                proof = Proof.from_data(json.loads(text))
                parts = c.table("wbi_part", "parts", _parts(c, proof), row(None, 0, 0, 0, None))
                whole = c.one("wbi_proof", "proof", row(digest, listing(proof.sizes), parts))
            except (LookupError, TypeError, ValueError, AttributeError):
                reason = f"Can't use {self._catalogue.path}: a proof is damaged. {SALVAGE}"
                raise DatabaseError(reason) from None
            self.proofs[name] = function(f"const wbi_proof *{name}", c, whole)
        return row(listing(options), Code(name))

    def failures(self, may_serve: Callable[[str], bool]) -> Code:
        """As `Catalogue.failure`, for the configurations that a lookup may answer with."""
        sources = self._catalogue.sources
        is_sized = any(is_built_in(self._name, source) for source in sources.current(self._name))
        rows = [
            row(
                _spelt(failed.device),
                listing(
                    json.loads(failed.options) | json.loads(failed.sizes if is_sized else "{}")
                ),
                listing(json.loads(failed.config)),
                f"{failed.status} at {describe(json.loads(failed.sizes))}",
            )
            for failed in failed_trials(self._catalogue.rows, sources, self._name)
            if may_serve(failed.config)
        ]
        return self._c.table("wbi_failure", "failures", rows, row(*[None] * 4))
