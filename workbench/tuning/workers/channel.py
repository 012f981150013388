"""Messages between the workbench and a worker that it started, over a private socket pair."""

import io
import pickle
import socket
import struct
from typing import Any

import numpy as np

from ..mapped import Layout, Mapping, mapping_of

#: Linux passes no more with one message. Arrays in further files are copied.
_MOST_FILES = 253


class _Packer(pickle.Pickler):
    """Arrays travel beside the pickle: mapped ones as their files, and others as their bytes."""

    def __init__(self, body: io.BytesIO) -> None:
        self.buffers: list[pickle.PickleBuffer] = []
        self.files: list[int] = []
        super().__init__(body, protocol=5, buffer_callback=self.buffers.append)

    def reducer_override(self, value: Any) -> Any:
        if type(value) is Mapping:
            self.files.append(value.descriptor)
            return _file, (len(self.files) - 1,)
        mapping = mapping_of(value) if len(self.files) < _MOST_FILES else None
        if mapping is None:
            return NotImplemented
        offset = value.ctypes.data - mapping.address
        return Layout.view, (Layout(value.shape, value.dtype, offset, value.strides), mapping)


def _file(number: int) -> Mapping:
    """Stands in a pickle for that file of its message."""
    raise NotImplementedError


class _Unpacker(pickle.Unpickler):
    files: list[Mapping]

    def find_class(self, module: str, name: str) -> Any:
        is_file = (module, name) == (__name__, _file.__name__)
        return self.files.__getitem__ if is_file else super().find_class(module, name)


def send(connection: socket.socket, message: object) -> None:
    packer = _Packer(body := io.BytesIO())
    packer.dump(message)
    parts = [body.getbuffer(), *(buffer.raw() for buffer in packer.buffers)]
    sizes = struct.pack(f"{len(parts)}Q", *(part.nbytes for part in parts))
    socket.send_fds(connection, [struct.pack("I", len(parts))], packer.files)
    for part in (memoryview(sizes), *parts):
        connection.sendall(part)


def _read(connection: socket.socket, size: int) -> memoryview:
    view = np.empty(size, np.uint8).data
    done = 0
    while done < size:
        count = connection.recv_into(view[done:], 0, socket.MSG_WAITALL)
        if not count:
            raise EOFError
        done += count
    return view


def receive(connection: socket.socket) -> Any:
    """The next message, or `EOFError` if the other side is gone."""
    head, descriptors, *_ = socket.recv_fds(connection, 4, _MOST_FILES)
    if not head:
        raise EOFError
    files, (count,) = list(map(Mapping, descriptors)), struct.unpack("I", head)
    sizes = struct.unpack(f"{count}Q", _read(connection, 8 * count))
    body, *buffers = (_read(connection, size) for size in sizes)
    unpacker = _Unpacker(io.BytesIO(body), buffers=buffers)
    unpacker.files = files
    return unpacker.load()
