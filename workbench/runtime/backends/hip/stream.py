"""The HIP `Queue`: the functions of AMD's runtime that a stream calls, and its timer."""

import ctypes
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from typing import Any

from ...errors import DeviceError
from ...languages.protocols import Build
from ...tensor_maps import TensorMap
from ..protocols import Call, Memory
from ..streams.api import Answer, Api
from ..streams.launchers import Launcher
from ..streams.program import Program
from ..streams.stream import Stream
from .bindings import SUCCESS, checked, hip, libraries
from .discovery import ordinal_of

_RELAXED = hip.hipStreamCaptureMode.hipStreamCaptureModeRelaxed
_ROCM_7 = 70_000_000
#: About a million cycles, or half a millisecond.
_PAUSE = Build(
    'extern "C" __global__ void wb_pause() '
    "{ for (int i = 0; i < 128; ++i) __builtin_amdgcn_s_sleep(127); }",
    (),
)


def _exchange_mode(mode: int) -> int:
    """The bindings take this function's argument for a result, and would pass it unset."""
    held = ctypes.c_int(mode)
    libraries.library(libraries.RUNTIME).hipThreadExchangeStreamCaptureMode(ctypes.byref(held))
    return held.value


def _enter(ordinal: int) -> Answer:
    before, (status,) = hip.hipGetDevice()[1], hip.hipSetDevice(ordinal)
    return status, (before, _exchange_mode(_RELAXED.value)) if status == SUCCESS else None


def _leave(before: tuple[int, int]) -> None:
    _exchange_mode(before[1])
    hip.hipSetDevice(before[0])


def _new_pool(ordinal: int, kept_bytes: int) -> Answer:
    properties = hip.hipMemPoolProps()
    properties.allocType = hip.hipMemAllocationType.hipMemAllocationTypePinned
    properties.location.type = hip.hipMemLocationType.hipMemLocationTypeDevice
    properties.location.id = ordinal
    pool = checked(hip.hipMemPoolCreate(properties), "Making a memory pool")
    threshold, kept = hip.hipMemPoolAttr.hipMemPoolAttrReleaseThreshold, ctypes.c_uint64(kept_bytes)
    return *hip.hipMemPoolSetAttribute(pool, threshold, ctypes.addressof(kept)), pool


class _Uncaptured(DeviceError):
    """The runtime would run this launch at once, and leave it out of the graph."""


class _Launcher(Launcher):
    """It names the limits that HIP adds, which the runtime reports only as invalid values."""

    def __init__(self, function: Any, call: Call) -> None:
        super().__init__(HIP, function, call)
        threads = math.prod(self._block)
        bounds = hip.hipFunction_attribute.HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK
        if call.cluster or any(isinstance(argument, TensorMap) for argument in call.arguments):
            raise DeviceError(f"{self.doing}: only NVIDIA's GPUs have clusters and tensor maps.")
        if call.global_size[0] >> 32:
            raise DeviceError(
                f"{self.doing}: HIP runs fewer than 2^32 threads along x. Give each more work."
            )
        if threads > (most := checked(hip.hipFuncGetAttribute(bounds, function), self.doing)):
            raise DeviceError(f"{self.doing}: its launch bounds allow {most} threads in a block.")
        if call.cooperative:
            each = hip.hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(
                function, threads, call.shared_bytes
            )
            card = checked(hip.hipGetDeviceProperties(hip.hipGetDevice()[1]), self.doing)
            self._require_room(card.multiProcessorCount * checked(each, self.doing))
            self._launch = self._cooperate

    def _cooperate(self, *given: Any) -> Answer:
        *_, stream, _, _ = given
        is_captured = int(checked(hip.hipStreamIsCapturing(stream), self.doing))
        if is_captured and hip.hipRuntimeGetVersion()[1] < _ROCM_7:
            raise _Uncaptured(
                f"{self.doing}: before ROCm 7, a graph can't hold a cooperative launch. "
                "Call this kernel outside the graph."
            )
        answer: Answer = hip.hipModuleLaunchCooperativeKernel(*given[:-1])
        return answer


HIP: Api = Api(
    title="HIP",
    success=SUCCESS,
    checked=checked,
    ordinal_of=ordinal_of,
    open=lambda ordinal: (SUCCESS, ordinal),
    enter=_enter,
    leave=_leave,
    finish_device=hip.hipDeviceSynchronize,
    new_stream=lambda: hip.hipStreamCreateWithFlags(hip.hipStreamNonBlocking),
    as_stream=hip.hipStream_t.fromObj,
    finish=hip.hipStreamSynchronize,
    is_capturing=hip.hipStreamIsCapturing,
    allocate=hip.hipMalloc,
    free=hip.hipFree,
    new_pool=_new_pool,
    allocate_from_pool=hip.hipMallocFromPoolAsync,
    free_to_pool=hip.hipFreeAsync,
    copy_in=hip.hipMemcpyHtoDAsync,
    copy_out=hip.hipMemcpyDtoHAsync,
    copy=hip.hipMemcpyDtoDAsync,
    fill=hip.hipMemsetD8Async,
    load=hip.hipModuleLoadData,
    unload=hip.hipModuleUnload,
    function=hip.hipModuleGetFunction,
    variable=hip.hipModuleGetGlobal,
    allow_shared=lambda function, nbytes: (SUCCESS,),  # any launch may take all that there is
    launch=hip.hipModuleLaunchKernel,
    launcher_for=_Launcher,
    new_event=hip.hipEventCreate,
    record=hip.hipEventRecord,
    elapsed=hip.hipEventElapsedTime,
    begin_capture=lambda stream: hip.hipStreamBeginCapture(stream, _RELAXED),
    end_capture=hip.hipStreamEndCapture,
    instantiate=lambda graph: hip.hipGraphInstantiateWithFlags(graph, 0),
    upload=hip.hipGraphUpload,
    launch_graph=hip.hipGraphLaunch,
    destroy_graph=hip.hipGraphDestroy,
    destroy_runnable=hip.hipGraphExecDestroy,
)


class HipStream(Stream):
    api = HIP

    def launch(self, program: Program, call: Call, memory: Mapping[str, Memory]) -> None:
        """No launch is tried on a guess. The null stream is that of whichever device is current."""
        if (launcher := program.get(call)) and hip.hipGetDevice()[1] == self._context.ordinal:
            checked(launcher(memory, self._stream), launcher.doing)
        else:
            self._launch_as_current(program, call, memory)

    @cached_property
    def _pause(self) -> Program:
        from .compiler import compile_source

        return self.load(compile_source(_PAUSE, self.device.architecture))

    @contextmanager
    def timer(
        self, before: Callable[[], None], timed: Callable[[], None]
    ) -> Iterator[Callable[[], float]]:
        """Events are recorded around a graph, since not every release can put them inside one.

        A pause comes first, during which the host queues the rest.
        """
        pause = self._pause

        def lead() -> None:
            before()
            self.launch(pause, Call("wb_pause", (1,), (1,), ()), {})

        with ExitStack() as graphs:
            works: list[Callable[[], None]] = [lead, timed]
            with suppress(_Uncaptured):
                works = [graphs.enter_context(self._graph(work)) for work in works]
            yield lambda: self.time_directly(*works)
