"""What changes a binary besides its source, and the versions of the driver and the compilers."""

import hashlib
import os
from contextlib import suppress
from functools import cache
from pathlib import Path

_VARIABLES = ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN")
#: The toolkit's headers are installed apart from NVRTC. These state their versions.
_VERSIONS = {"cudart": "cuda_runtime_api.h", "cccl": "cuda/std/__cccl/version.h"}


@cache
def _headers() -> str:
    digest = hashlib.sha256()
    with suppress(ImportError):
        from cuda.pathfinder import find_nvidia_header_directory

        for part, name in _VERSIONS.items():
            if folder := find_nvidia_header_directory(part):
                with suppress(OSError):
                    digest.update(Path(folder, name).read_bytes())
    return digest.hexdigest()


def influences() -> list[str]:
    return [_headers(), *(os.environ.get(name, "") for name in _VARIABLES)]
