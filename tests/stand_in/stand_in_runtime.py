"""Two cards that don't exist, below the vendors' real bindings and beside their real compilers.

Memory is the host's, and the emulator runs the source of each binary with the arguments that the
launch really passed. The rules for streams and captures are those of HIP's source (ROCm/clr).

    python stand_in_runtime.py FOLDER    builds the libraries in FOLDER/hip/lib and FOLDER/cu/lib
"""

import ctypes
import os
import subprocess
import sys
import threading
import time
from ctypes import c_char_p, c_float, c_int, c_long, c_uint, c_void_p, string_at
from functools import cache
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import numpy as np

if sys.modules.get("workbench", sys) is None:  # a bundle's test has hidden it
    del sys.modules["workbench"]

from workbench.emulation import compiler, driver
from workbench.runtime.backends.protocols import Call
from workbench.runtime.errors import WorkbenchError

CARDS, UNITS, MEMORY = 2, 8, 1 << 32
INVALID, OUT_OF_MEMORY, WRONG_DEVICE, NOT_FOUND, FAULT, IN_CAPTURE = 1, 2, 101, 500, 700, 900
#: Where the fields are in hipDeviceProp_tR0600.
NAME_AT, CHIP_AT = 0, 1160

functions, objects, handles = {}, {}, count(0x1000, 16)
thread, lock = threading.local(), threading.RLock()
state = SimpleNamespace(target="", fault=0)


def serves(*names):
    def register(function):
        functions.update(dict.fromkeys(" ".join(names).split(), function))
        return function

    return register


def call(name, arguments):
    function = functions[name]
    state.target = state.target or ("gfx942" if name.startswith("hip") else "sm_90")
    with lock:
        return function(*(c_long * function.__code__.co_argcount).from_address(arguments)) or 0


def put(kind, address, value):
    kind.from_address(address).value = value


def new(address, **fields):
    objects[handle := next(handles)] = SimpleNamespace(card=current(), **fields)
    put(c_void_p, address, handle)


def current():
    return getattr(thread, "card", 0)


def emulated():
    return next(d for d in driver.devices() if d.architecture == state.target)


@cache
def queue():
    return driver.connect(emulated())


def stream_at(handle):
    return objects[handle] if handle else SimpleNamespace(card=current(), graph=None)


def enqueue(stream, work):
    if (graph := stream_at(stream).graph) is None:
        work()
    else:
        graph.append(work)


# Devices.
serves("cuInit hipGetLastError hipMemPoolSetAttribute cuMemPoolSetAttribute")(lambda: 0)
serves("hipGraphUpload cuGraphUpload cuFuncSetAttribute")(lambda: 0)
serves("cuGetExportTable")(lambda: NOT_FOUND)  # NVRTC asks for the driver's cache
serves("hipRuntimeGetVersion")(lambda to: put(c_int, to, 60342134))
serves("cuDriverGetVersion")(lambda to: put(c_int, to, 13000))
serves("hipGetDeviceCount cuDeviceGetCount")(lambda to: put(c_int, to, CARDS))
serves("hipGetDevice cuCtxGetDevice")(lambda to: put(c_int, to, current()))
serves("hipSetDevice")(lambda card: setattr(thread, "card", c_int(card).value))
serves("cuDeviceGet")(lambda to, card: put(c_int, to, card))
serves("cuDeviceTotalMem")(lambda to: put(c_long, to, MEMORY))
serves("cuDeviceGetName")(lambda to: put(ctypes.c_char * 16, to, b"Stand-in"))
serves("cuDevicePrimaryCtxRetain")(lambda to, card: put(c_void_p, to, c_int(card).value + 1))
serves("hipDeviceSynchronize cuCtxSynchronize")(lambda: state.fault)
MEANING = ctypes.create_string_buffer(b"the stand-in refused")
serves("hipGetErrorString")(lambda: ctypes.addressof(MEANING))
serves("cuGetErrorString")(lambda _, to: put(c_void_p, to, ctypes.addressof(MEANING)))


@serves("cuCtxPushCurrent")
def push(context):
    vars(thread).setdefault("contexts", []).append(current())
    thread.card = context - 1


@serves("cuCtxPopCurrent")
def pop():
    thread.card = thread.contexts.pop()


@serves("cuDeviceGetAttribute")
def attribute(to, which, card):
    known = {1: 1024, 10: 32, 16: UNITS, 33: 0xE0 + c_int(card).value, 75: 9, 97: 65536}
    put(c_int, to, known.get(c_int(which).value, 0))


@serves("hipGetDevicePropertiesR0600")
def properties(to, card):
    from rocm.bindings import hip

    put(ctypes.c_char * 32, to + NAME_AT, b"Stand-in")
    put(ctypes.c_char * 32, to + CHIP_AT, b"gfx942:sramecc+:xnack-")
    own = hip.hipDeviceProp_t.fromObj(to)
    own.maxThreadsPerBlock, own.sharedMemPerBlock, own.totalGlobalMem = 1024, 65536, MEMORY
    own.multiProcessorCount, own.warpSize, own.pciBusID = UNITS, 64, 0xE0 + c_int(card).value


@serves("hipThreadExchangeStreamCaptureMode cuThreadExchangeStreamCaptureMode")
def exchange_mode(at):
    mode = c_int.from_address(at)
    assert mode.value in range(3)
    mode.value, thread.mode = getattr(thread, "mode", 0), mode.value


# Memory.
@serves("hipMalloc hipMallocFromPoolAsync cuMemAlloc cuMemAllocFromPoolAsync")
def allocate(to, nbytes):
    if nbytes > MEMORY:
        return OUT_OF_MEMORY
    memory = queue().allocate(nbytes)
    objects[memory.ctypes.data] = memory
    return put(c_void_p, to, memory.ctypes.data)


@serves("hipFree hipModuleUnload hipGraphDestroy hipGraphExecDestroy")
@serves("cuMemFree cuModuleUnload cuGraphDestroy cuGraphExecDestroy")
def forget(handle):
    del objects[handle]


@serves("hipFreeAsync cuMemFreeAsync")
def free_in_order(address, stream):
    if stream_at(stream).graph is None:  # otherwise it is the graph's
        forget(address)


@serves(*(f"{v}Memcpy{way}Async" for v in ("hip", "cu") for way in ("HtoD", "DtoH", "DtoD")))
def copy(target, source, nbytes, stream):
    enqueue(stream, lambda: ctypes.memmove(target, source, nbytes))


@serves("hipMemsetD8Async cuMemsetD8Async")
def fill(target, byte, nbytes, stream):
    enqueue(stream, lambda: ctypes.memset(target, byte & 255, nbytes))


# Streams, events and graphs.
serves("hipMemPoolCreate cuMemPoolCreate hipEventCreate cuEventCreate")(lambda to: new(to))
serves("hipStreamCreateWithFlags cuStreamCreate")(lambda to: new(to, graph=None))
serves("hipStreamBeginCapture cuStreamBeginCapture")(lambda s: setattr(objects[s], "graph", []))


@serves("hipStreamSynchronize cuStreamSynchronize")
def finish(stream):
    return state.fault if stream_at(stream).graph is None else IN_CAPTURE


@serves("hipStreamIsCapturing cuStreamIsCapturing")
def is_capturing(stream, to):
    put(c_int, to, stream_at(stream).graph is not None)


@serves("hipStreamEndCapture cuStreamEndCapture")
def end_capture(stream, to):
    new(to, work=objects[stream].graph)
    objects[stream].graph = None


@serves("hipGraphInstantiateWithFlags cuGraphInstantiateWithFlags")
def instantiate(to, graph):
    new(to, work=objects[graph].work)


@serves("hipGraphLaunch cuGraphLaunch")
def replay(graph):
    for work in objects[graph].work:
        work()


@serves("cuEventRecordWithFlags")
def record_in_graph(event, stream):
    enqueue(stream, lambda: setattr(objects[event], "time", time.perf_counter()))


@serves("hipEventRecord cuEventRecord")
def record(event, stream):
    if stream_at(stream).graph is None:  # in a capture it adds no node
        record_in_graph(event, stream)


@serves("hipEventElapsedTime cuEventElapsedTime")
def elapsed(to, start, end):
    put(c_float, to, 1e3 * (objects[end].time - objects[start].time))


# Programs.
@cache
def emulation_of(build):
    return compiler.compile_for(build, emulated(), {}, None)


@serves("hipModuleLoadData cuModuleLoadData")
def load(to, image):
    """A binary holds no source, so that is taken from the caller."""
    frame = sys._getframe()
    while "compiled" not in frame.f_locals:
        frame = frame.f_back
    compiled = frame.f_locals["compiled"]
    assert string_at(image, len(compiled.binary)) == compiled.binary
    try:
        twin = None if "wb_pause" in compiled.kernels else emulation_of(compiled.build)
    except WorkbenchError as error:
        print(error, file=sys.stderr)
        return INVALID
    return new(to, compiled=compiled, twin=twin, program=twin and queue().load(twin))


@serves("hipModuleGetFunction cuModuleGetFunction")
def function(to, module, symbol):
    compiled = objects[module].compiled
    name = {s: name for name, s in compiled.symbols.items()}[string_at(symbol).decode()]
    sizes = [parameter.nbytes for parameter in compiled.kernels[name]]
    if state.target == "gfx942":
        from workbench.runtime.backends.hip.code_object import kernels

        assert sizes == kernels(compiled.binary)[compiled.symbols[name]].parameter_bytes
    new(to, module=objects[module], name=name, sizes=sizes)


@serves("hipModuleGetGlobal cuModuleGetGlobal")
def variable(to, size, module, symbol):
    put(c_void_p, to, objects[module].program._address(string_at(symbol).decode()))


@serves("hipFuncGetAttribute")
def launch_bounds(to, _, function):
    own, module = objects[function], objects[function].module
    bounds = module.twin and module.program._layout.bounds[module.twin.symbols[own.name]]
    put(c_int, to, bounds or 1024)


@serves("hipModuleOccupancyMaxActiveBlocksPerMultiprocessor")
def room(to):
    put(c_int, to, 2)


@serves("hipModuleLaunchKernel cuLaunchKernel")
def launch(function, gx, gy, gz, bx, by, bz, shared, stream, table):
    own = objects[function]
    if not own.card == stream_at(stream).card == current():
        return WRONG_DEVICE
    grid, block = ([c_uint(n).value for n in each] for each in ((gx, gy, gz), (bx, by, bz)))
    places = (c_void_p * len(own.sizes)).from_address(table) if own.sizes else ()
    arguments = tuple(map(string_at, places, own.sizes))
    total = tuple(np.multiply(grid, block).tolist())
    described = Call(own.name, total, tuple(block), arguments, c_uint(shared).value)

    def run():
        try:
            own.module.program.run(described, {})
        except WorkbenchError as error:
            print(error, file=sys.stderr)
            state.fault = FAULT

    if own.module.twin:
        enqueue(stream, run)
    return 0  # a fault shows at the next wait


@serves("hipModuleLaunchCooperativeKernel")
def cooperate(function, gx, gy, gz, bx, by, bz, shared, stream, table):
    """HIP 6.3 runs it at once, even during a capture."""
    return launch(function, gx, gy, gz, bx, by, bz, shared, 0, table)


@serves("cuGetProcAddress_v2")
def address_of(name, to):
    found = getattr(ctypes.CDLL("libcuda.so.1"), c_char_p(name).value.decode(), None)
    put(c_void_p, to, found and ctypes.cast(found, c_void_p).value)


def build(folder):
    head = Path(__file__).with_name("forward.c").read_text()
    for prefix, file in (("hip", "libamdhip64.so"), ("cu", "libcuda.so.1")):
        (home := folder / prefix / "lib").mkdir(parents=True, exist_ok=True)
        lines = (f"FORWARD({name})\n" for name in functions if name.startswith(prefix))
        command = [
            os.environ.get("CC", "cc"),
            "-shared",
            "-fPIC",
            f"-Wl,-soname,{file}",
            "-xc",
            "-",
        ]
        source = (head + "".join(lines)).encode()
        subprocess.run([*command, "-o", home / file], input=source, check=True)


if __name__ == "__main__":
    build(Path(sys.argv[1]))
