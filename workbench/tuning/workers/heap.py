"""Handing freed memory back to the system."""

import ctypes


def release_freed() -> None:
    """glibc keeps freed arrays of up to 32 MB for reuse, in a separate heap for each thread.

    A process that drops one problem after another would hold hundreds of megabytes of them.
    """
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(ctypes.c_size_t(0))
