"""The CUDA `Queue`: the functions of NVIDIA's driver that a stream calls, and its timer."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ..streams.api import Answer, Api
from ..streams.stream import Stream
from .bindings import SUCCESS, checked, cu
from .discovery import ordinal_of
from .launchers import launcher_for

_RELAXED = cu.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
_MOST_SHARED = cu.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES


def _enter(context: Any) -> Answer:
    (status,) = cu.cuCtxPushCurrent(context)
    return status, cu.cuThreadExchangeStreamCaptureMode(_RELAXED)[1] if status == SUCCESS else None


def _leave(mode: Any) -> None:
    cu.cuThreadExchangeStreamCaptureMode(mode)
    cu.cuCtxPopCurrent()


def _new_pool(ordinal: int, kept_bytes: int) -> Answer:
    properties = cu.CUmemPoolProps()
    properties.allocType = cu.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
    properties.location.type = cu.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
    properties.location.id = ordinal
    pool = checked(cu.cuMemPoolCreate(properties), "Making a memory pool")
    threshold = cu.CUmemPool_attribute.CU_MEMPOOL_ATTR_RELEASE_THRESHOLD
    return *cu.cuMemPoolSetAttribute(pool, threshold, cu.cuuint64_t(kept_bytes)), pool


CUDA: Api = Api(
    title="CUDA",
    success=SUCCESS,
    checked=checked,
    ordinal_of=ordinal_of,
    open=cu.cuDevicePrimaryCtxRetain,
    enter=_enter,
    leave=_leave,
    finish_device=cu.cuCtxSynchronize,
    new_stream=lambda: cu.cuStreamCreate(cu.CUstream_flags.CU_STREAM_NON_BLOCKING),
    as_stream=cu.CUstream,
    finish=cu.cuStreamSynchronize,
    is_capturing=cu.cuStreamIsCapturing,
    allocate=cu.cuMemAlloc,
    free=cu.cuMemFree,
    new_pool=_new_pool,
    allocate_from_pool=cu.cuMemAllocFromPoolAsync,
    free_to_pool=cu.cuMemFreeAsync,
    copy_in=cu.cuMemcpyHtoDAsync,
    copy_out=cu.cuMemcpyDtoHAsync,
    copy=cu.cuMemcpyDtoDAsync,
    fill=cu.cuMemsetD8Async,
    load=cu.cuModuleLoadData,
    unload=cu.cuModuleUnload,
    function=cu.cuModuleGetFunction,
    variable=cu.cuModuleGetGlobal,
    allow_shared=lambda function, nbytes: cu.cuFuncSetAttribute(function, _MOST_SHARED, nbytes),
    launch=cu.cuLaunchKernel,
    launcher_for=lambda function, call: launcher_for(CUDA, function, call),
    new_event=lambda: cu.cuEventCreate(0),
    record=cu.cuEventRecord,
    elapsed=cu.cuEventElapsedTime,
    begin_capture=lambda stream: cu.cuStreamBeginCapture(stream, _RELAXED),
    end_capture=cu.cuStreamEndCapture,
    instantiate=lambda graph: cu.cuGraphInstantiate(graph, 0),
    upload=cu.cuGraphUpload,
    launch_graph=cu.cuGraphLaunch,
    destroy_graph=cu.cuGraphDestroy,
    destroy_runnable=cu.cuGraphExecDestroy,
)


class CudaStream(Stream):
    api = CUDA

    @contextmanager
    def timer(
        self, before: Callable[[], None], timed: Callable[[], None]
    ) -> Iterator[Callable[[], float]]:
        """One graph holds the work and the events."""
        events, external = self._events, cu.CUevent_record_flags.CU_EVENT_RECORD_EXTERNAL

        def both() -> None:
            for work, event in zip((before, timed), events, strict=True):
                work()
                recorded = cu.cuEventRecordWithFlags(event, self._stream, external)
                checked(recorded, "Capturing a timed run")

        def replay() -> float:
            launch()
            return self._elapsed()

        with self._graph(both) as launch:
            yield replay
