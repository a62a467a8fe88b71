"""A device plugin that offers /dev/zero, /dev/full and /dev/null as vendor.test/gpu, and prints each allocation.

It encodes its messages by field number, so that it shares nothing with podloop's .proto files.
"""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import grpc  # type: ignore[import]

FOLDER = Path("/var/lib/kubelet/device-plugins")
SOCKET = FOLDER / "gpu.sock"
FAVOURITES = [b"zero", b"full", b"null"]


def field(number: int, *parts: bytes) -> bytes:
    value = b"".join(parts)
    assert len(value) < 128
    return bytes([number << 3 | 2, len(value)]) + value


def first_fields(message: bytes) -> list[bytes]:
    """The values of field 1, where that comes first."""
    values = []
    while message.startswith(b"\n"):
        end = 2 + message[1]
        values.append(message[2:end])
        message = message[end:]
    return values


def list_and_watch(_: bytes, context: Any) -> Iterator[bytes]:
    on_node_one = field(3, field(1, b"\x08\x01"))
    yield b"".join(field(1, field(1, id), field(2, b"Healthy"), on_node_one * (id == b"zero")) for id in FAVOURITES)
    while context.is_active():
        time.sleep(0.1)


def prefer_one(request: bytes, _: Any) -> bytes:
    available = first_fields(first_fields(request)[0])
    return field(1, field(1, next(id for id in FAVOURITES if id in available)))


def allocate_one(request: bytes, _: Any) -> bytes:
    [id] = first_fields(first_fields(request)[0])
    print("allocated", id.decode(), flush=True)
    node = field(3, field(1, b"/dev/gpu-", id), field(2, b"/dev/", id), field(3, b"rw"))
    return field(1, field(1, field(1, b"GPUS"), field(2, id)), node)


def serve_until_the_socket_goes() -> None:
    methods = {
        "GetDevicePluginOptions": grpc.unary_unary_rpc_method_handler(lambda *_: b"\x10\x01"),
        "ListAndWatch": grpc.unary_stream_rpc_method_handler(list_and_watch),
        "GetPreferredAllocation": grpc.unary_unary_rpc_method_handler(prefer_one),
        "Allocate": grpc.unary_unary_rpc_method_handler(allocate_one),
    }
    server = grpc.server(ThreadPoolExecutor(4), [grpc.method_handlers_generic_handler("v1beta1.DevicePlugin", methods)])
    server.add_insecure_port(f"unix://{SOCKET}")
    server.start()
    try:
        with grpc.insecure_channel(f"unix://{FOLDER}/kubelet.sock") as channel:
            request = field(1, b"v1beta1") + field(2, SOCKET.name.encode()) + field(3, b"vendor.test/gpu")
            channel.unary_unary("/v1beta1.Registration/Register")(request, timeout=30)
        while SOCKET.exists():
            time.sleep(0.1)
    except grpc.RpcError:
        time.sleep(0.1)
    server.stop(0).wait()


if __name__ == "__main__":
    while True:
        serve_until_the_socket_goes()
