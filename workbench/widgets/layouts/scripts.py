"""The viewer's modules as one script, since it is loaded without a URL."""

import posixpath
import re
from functools import cache

from .. import assets

_IMPORT = re.compile(r'^import \{.*\} from "(.+)";$', re.MULTILINE)


@cache
def bundle(entry: str) -> str:
    """Each module comes once, before those that import it. They share one scope."""
    seen = set()

    def written(name: str) -> str:
        if (name := posixpath.normpath(name)) in seen:
            return ""
        seen.add(name)
        folder = posixpath.dirname(name)
        return _IMPORT.sub(
            lambda found: written(posixpath.join(folder, found[1])), assets.text(name)
        )

    return written(f"layouts/{entry}")
