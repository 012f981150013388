"""Refusing buffers that a device can't hold, before any memory is asked for."""

from collections.abc import Mapping

from .errors import InputError


def check_room(nbytes: Mapping[str, int], limits: Mapping[str, int]) -> None:
    needs = [(f"The buffer {name} needs", n, "max_mem_alloc_size") for name, n in nbytes.items()]
    needs.append(("Together the buffers need", sum(nbytes.values()), "global_mem_size"))
    for subject, needed, limit in needs:
        if needed > limits[limit]:
            raise InputError(
                f"{subject} {needed / 1e9:,.1f} GB, but the device's {limit} is "
                f"{limits[limit] / 1e9:,.1f} GB. Choose smaller sizes."
            )
