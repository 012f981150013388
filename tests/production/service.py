"""A service for tests to start. It does what its arguments say, and prints a line of JSON for each.

Each is a Python expression. With PoCL's log on, the marks on standard error tell which step built.
"""

import json
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyopencl as cl

from workbench.runtime import Database, WorkbenchError
from workbench.runtime.backends.opencl.pocl_library import Library

build = cl._cl._Program._build


def counted(program, *arguments, **keywords):
    if program.get_info(cl.program_info.SOURCE):
        print("Built a source", file=sys.stderr, flush=True)
    return build(program, *arguments, **keywords)


def call(n, **options):
    """Its factor, its setting, and how that was matched."""
    (factor,) = set(kernel(x=np.ones(n, np.float32), **options).tolist())
    return factor, *kernel.selection.config.values(), kernel.selection.device_match


def beside_calls(n):
    call(n)
    with ThreadPoolExecutor(2) as pool:
        warming, seen = [pool.submit(kernel.warm) for _ in range(2)], set()
        while not all(each.done() for each in warming):
            seen.add(call(n))
    return [each.result() for each in warming], sorted(seen)


def disturb_packing():
    """Once, as PoCL in another process does just before it writes the file again."""
    pack = Library.binary

    def disturbed(library, program):
        Library.binary = pack
        (library.folder(program) / "program.bc").unlink()
        return pack(library, program)

    Library.binary = disturbed


cl._cl._Program._build = counted
db = Database()
kernel = eval(sys.argv[1])
for step in sys.argv[2:]:
    print("Next step", file=sys.stderr, flush=True)
    try:
        print(json.dumps(eval(step)))
    except WorkbenchError as error:
        print(json.dumps(type(error).__name__))
