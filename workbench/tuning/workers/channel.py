"""Messages between the workbench and a worker that it started, over a private socket pair."""

import pickle
import socket
import struct
from typing import Any

import numpy as np


def send(connection: socket.socket, message: object) -> None:
    """Arrays travel beside the pickle, so that a large input is not copied into it."""
    buffers: list[pickle.PickleBuffer] = []
    body = pickle.dumps(message, protocol=5, buffer_callback=buffers.append)
    parts = [memoryview(body), *(buffer.raw() for buffer in buffers)]
    connection.sendall(struct.pack("I", len(parts)))
    connection.sendall(struct.pack(f"{len(parts)}Q", *(part.nbytes for part in parts)))
    for part in parts:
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
    (count,) = struct.unpack("I", _read(connection, 4))
    sizes = struct.unpack(f"{count}Q", _read(connection, 8 * count))
    body, *buffers = (_read(connection, size) for size in sizes)
    return pickle.loads(body, buffers=buffers)
