"""Launches a kernel on a GPU through the CUDA driver, in the primary context that the frameworks use too."""

import ctypes
import functools
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from typing import NamedTuple

from ._cache import Product
from ._errors import ExecutionError
from ._launch import Launch

# The driver's numbers for attributes and options.
_DEVICE_ORDINAL, _MAJOR_CAPABILITY, _MOST_DYNAMIC_SHARED, _ERROR_LOG, _ERROR_LOG_BYTES = 9, 75, 8, 5, 6
_LOG_BYTES = 8192


class Buffer(NamedTuple):
    address: int
    size: int
    is_written: bool


@functools.cache
def _library() -> ctypes.CDLL:
    try:
        return ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        raise ExecutionError(f"cannot load the CUDA driver: {error}") from error


def _call(name: str, *arguments: object) -> None:
    if status := getattr(_library(), name)(*arguments):
        known = c_char_p()
        _library().cuGetErrorName(status, byref(known))
        raise ExecutionError(f"the CUDA driver's {name} failed: {(known.value or b'%d' % status).decode()}")


class Driver:
    """`write_ptx` is told an architecture, when a GPU is first used."""

    def __init__(self, write_ptx: Callable[[str], Product]) -> None:
        self._write_ptx = write_ptx
        self._gpus: dict[int, _Gpu] = {}
        # A module has one workspace.
        self._turn = threading.Lock()

    def launch(self, entry: str, launch: Launch, buffers: Sequence[Buffer], stream: int) -> None:
        """Returns at once, unless the kernel needs a workspace. All the buffers are on one GPU."""
        ordinal, first = c_int(), next(buffer.address for buffer in buffers if buffer.size)
        _call("cuPointerGetAttribute", byref(ordinal), _DEVICE_ORDINAL, c_uint64(first))
        with self._turn:
            if ordinal.value not in self._gpus:
                self._gpus[ordinal.value] = _Gpu(ordinal.value, self._write_ptx)
            self._gpus[ordinal.value].launch(entry, launch, buffers, c_void_p(stream))


class _Gpu:
    def __init__(self, ordinal: int, write_ptx: Callable[[str], Product]) -> None:
        device, major, self._context, self._module = c_int(), c_int(), c_void_p(), c_void_p()
        _call("cuDeviceGet", byref(device), ordinal)
        _call("cuDeviceGetAttribute", byref(major), _MAJOR_CAPABILITY, device)
        _call("cuDevicePrimaryCtxRetain", byref(self._context), device)
        self._ptx = write_ptx("sm_80" if major.value >= 8 else "sm_70")
        log = ctypes.create_string_buffer(_LOG_BYTES + 1)
        keys, values = (c_int * 2)(_ERROR_LOG, _ERROR_LOG_BYTES), (c_void_p * 2)(ctypes.addressof(log), _LOG_BYTES)
        with self._current():
            try:
                _call("cuModuleLoadDataEx", byref(self._module), self._ptx.library.read_bytes(), 2, keys, values)
            except ExecutionError as error:
                raise ExecutionError(f"{error}\n{log.value.decode(errors='replace')}".strip()) from None

    @contextmanager
    def _current(self) -> Iterator[None]:
        _call("cuCtxPushCurrent_v2", self._context)
        try:
            yield
        finally:
            _call("cuCtxPopCurrent_v2", byref(c_void_p()))

    def launch(self, entry: str, launch: Launch, buffers: Sequence[Buffer], stream: c_void_p) -> None:
        kernel, addresses = c_void_p(), [c_uint64(buffer.address) for buffer in buffers]
        parameters = (c_void_p * len(addresses))(*map(ctypes.addressof, addresses))
        shape = (*launch.grid, *launch.block, launch.shared_bytes)
        start = functools.partial(_call, "cuLaunchKernel", kernel, *shape, stream, parameters, None)
        with self._current():
            _call("cuModuleGetFunction", byref(kernel), self._module, entry.encode())
            if launch.shared_bytes:
                _call("cuFuncSetAttribute", kernel, _MOST_DYNAMIC_SHARED, launch.shared_bytes)
            if entry in self._ptx.description["with_workspace"]:
                self._start_with_workspace(start, buffers, stream)
            else:
                start()

    def _variable(self, symbol: str) -> int:
        address = c_uint64()
        _call("cuModuleGetGlobal_v2", byref(address), None, self._module, symbol.encode())
        return address.value

    def _start_with_workspace(self, start: Callable[[], None], buffers: Sequence[Buffer], stream: c_void_p) -> None:
        """A first launch measures the workspace, and what it has changed is put back."""
        changed = [(buffer.address, buffer.size) for buffer in buffers if buffer.is_written and buffer.size]
        changed += [(self._variable(symbol), size) for symbol, size in self._ptx.description["state"]]
        variable, workspace = c_uint64(self._variable("adjoin_workspace")), (c_uint64 * 4)(0, 0, 0, 1)
        size = c_size_t(ctypes.sizeof(workspace))
        with ExitStack() as allocations:

            def allocate(count: int) -> c_uint64:
                address = c_uint64()
                _call("cuMemAllocAsync", byref(address), c_size_t(max(count, 1)), stream)
                allocations.callback(_call, "cuMemFreeAsync", address, stream)
                return address

            copies = [(c_uint64(address), allocate(count), c_size_t(count)) for address, count in changed]
            for original, copy, count in copies:
                _call("cuMemcpyDtoDAsync_v2", copy, original, count, stream)
            _call("cuMemcpyHtoDAsync_v2", variable, workspace, size, stream)
            start()
            _call("cuMemcpyDtoHAsync_v2", workspace, variable, size, stream)
            _call("cuStreamSynchronize", stream)
            for original, copy, count in copies:
                _call("cuMemcpyDtoDAsync_v2", original, copy, count, stream)
            workspace = (c_uint64 * 4)(allocate(workspace[2]).value, workspace[2], 0, 0)
            _call("cuMemcpyHtoDAsync_v2", variable, workspace, size, stream)
            start()
            _call("cuStreamSynchronize", stream)
