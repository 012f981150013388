"""The functions of a vendor's interface that streams, memory and programs are made with."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ...devices import Device
from ..protocols import Call

if TYPE_CHECKING:
    from .launchers import Launcher

#: A status, and then what the function gives.
Answer = tuple[Any, ...]
Function = Callable[..., Answer]


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Api:
    """Each `Function` takes what the one of CUDA's driver takes, without its flags."""

    title: str
    success: Any
    #: The answer's value. If it is a failure, this raises `DeviceError` with what was being done.
    checked: Callable[[Answer, str], Any]

    ordinal_of: Callable[[Device], int]
    #: From an ordinal to the handle that `enter` takes.
    open: Function
    #: Makes a device current on this thread, and frees the thread to load and allocate while a
    #: graph is being captured. `leave` takes its value, and undoes both.
    enter: Function
    leave: Callable[[Any], object]
    finish_device: Function

    #: One that waits for no other.
    new_stream: Function
    as_stream: Callable[[int], Any]
    finish: Function
    is_capturing: Function

    allocate: Function
    free: Function
    #: Takes an ordinal, and the bytes that the pool keeps of what is freed.
    new_pool: Function
    allocate_from_pool: Function
    free_to_pool: Function
    copy_in: Function
    copy_out: Function
    copy: Function
    fill: Function

    load: Function
    unload: Function
    function: Function
    variable: Function
    #: Asks for more dynamic shared memory than is usual for a function.
    allow_shared: Function
    launch: Function
    #: It needs a current device.
    launcher_for: Callable[[Any, Call], "Launcher"]

    new_event: Function
    record: Function
    elapsed: Function
    begin_capture: Function
    end_capture: Function
    instantiate: Function
    upload: Function
    launch_graph: Function
    destroy_graph: Function
    destroy_runnable: Function
