"""The launches that only CUDA has: with tensor maps, in clusters, or with attributes."""

import ctypes
import math
from collections.abc import Mapping
from typing import Any

from ...tensor_maps import MAP_BYTES, TensorMap
from ..protocols import Call
from ..streams.api import Api
from ..streams.launchers import Launcher
from .bindings import SUCCESS, checked, cu

#: A larger cluster has to be asked for, and not every card has room for it.
_USUAL_CLUSTER = 8
#: A copy only moves bits, so an element's size is all that matters.
_ELEMENTS = {1: "UINT8", 2: "UINT16", 4: "UINT32", 8: "UINT64"}


class _Encoder:
    """Keeps one argument's bytes right for the address that its buffer has in each launch."""

    def __init__(self, described: TensorMap, storage: Any) -> None:
        self.buffer, shape, steps, box, swizzle, _, itemsize = described
        self._storage, self._address = storage, 0
        element = getattr(cu.CUtensorMapDataType, f"CU_TENSOR_MAP_DATA_TYPE_{_ELEMENTS[itemsize]}")
        pattern = f"CU_TENSOR_MAP_SWIZZLE_{f'{swizzle}B' if swizzle else 'NONE'}"
        # The driver counts axes from the last one, whose stride it knows. It wants a list anyway.
        strides = [step * itemsize for step in reversed(steps[:-1])]
        self._before = (element, len(shape))
        self._after = (
            [cu.cuuint64_t(extent) for extent in reversed(shape)],
            [cu.cuuint64_t(stride) for stride in strides or [0]],
            [cu.cuuint32_t(side) for side in reversed(box)],
            [cu.cuuint32_t(1)] * len(shape),
            cu.CUtensorMapInterleave.CU_TENSOR_MAP_INTERLEAVE_NONE,
            getattr(cu.CUtensorMapSwizzle, pattern),
            cu.CUtensorMapL2promotion.CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
            cu.CUtensorMapFloatOOBfill.CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
        )

    def point_at(self, address: int) -> Any:
        """Returns the driver's status."""
        if address != self._address:
            status, encoded = cu.cuTensorMapEncodeTiled(*self._before, address, *self._after)
            if status != SUCCESS:
                return status
            ctypes.memmove(self._storage, encoded.getPtr(), MAP_BYTES)
            self._address = address
        return SUCCESS


class ExtendedLauncher(Launcher):
    """A call with tensor maps, clusters or cooperation, for which plain calls shouldn't pay."""

    def __init__(self, api: Api, function: Any, call: Call) -> None:
        super().__init__(api, function, call)
        self._function = function
        self._encoders = [
            _Encoder(argument, value)
            for argument, value in zip(call.arguments, self._values, strict=True)
            if isinstance(argument, TensorMap)
        ]
        self._config = config = cu.CUlaunchConfig()
        config.gridDimX, config.gridDimY, config.gridDimZ = self._grid
        config.blockDimX, config.blockDimY, config.blockDimZ = self._block
        config.sharedMemBytes = call.shared_bytes
        self._attributes: list[Any] = []
        room = self._form_clusters(call.cluster) if call.cluster else None
        if call.cooperative:
            self._cooperate(self._room(call.shared_bytes) if room is None else room)

    def _add(self, attribute: Any) -> None:
        self._attributes.append(attribute)
        self._config.attrs, self._config.numAttrs = self._attributes, len(self._attributes)

    def _form_clusters(self, cluster: tuple[int, ...]) -> int:
        """Returns how many blocks the card runs at once in such clusters."""
        self.doing += f", cluster={cluster}"
        attribute = cu.CUlaunchAttribute()
        attribute.id = cu.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION
        sides = attribute.value.clusterDim
        sides.x, sides.y, sides.z = (*cluster, 1, 1)[:3]
        self._add(attribute)
        if math.prod(cluster) > _USUAL_CLUSTER:
            larger = cu.CUfunction_attribute.CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED
            checked(cu.cuFuncSetAttribute(self._function, larger, 1), self.doing)
        clusters = cu.cuOccupancyMaxActiveClusters(self._function, self._config)
        return int(checked(clusters, self.doing)) * math.prod(cluster)

    def _room(self, shared_bytes: int) -> int:
        """How many blocks the card runs at once."""
        count = cu.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT
        units = cu.cuDeviceGetAttribute(count, checked(cu.cuCtxGetDevice(), self.doing))
        each = cu.cuOccupancyMaxActiveBlocksPerMultiprocessor(
            self._function, math.prod(self._block), shared_bytes
        )
        return int(checked(units, self.doing) * checked(each, self.doing))

    def _cooperate(self, room: int) -> None:
        self._require_room(room)
        attribute = cu.CUlaunchAttribute()
        attribute.id = cu.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_COOPERATIVE
        attribute.value.cooperative = 1
        self._add(attribute)

    def __call__(self, memory: Mapping[str, Any], stream: Any) -> tuple[Any, ...]:
        if self._zeroed and (cleared := self._clear(memory, stream))[0] != SUCCESS:
            return cleared
        with self._lock:
            for name, value in self._pointers:
                value.value = memory[name]
            for encoder in self._encoders:
                if (status := encoder.point_at(int(memory[encoder.buffer]))) != SUCCESS:
                    return (status,)
            self._config.hStream = stream
            answer: tuple[Any, ...] = cu.cuLaunchKernelEx(
                self._config, self._function, self._address, 0
            )
        return answer


def launcher_for(api: Api, function: Any, call: Call) -> Launcher:
    """It needs a current context."""
    has_maps = any(isinstance(argument, TensorMap) for argument in call.arguments)
    is_extended = has_maps or call.cluster or call.cooperative
    return (ExtendedLauncher if is_extended else Launcher)(api, function, call)
