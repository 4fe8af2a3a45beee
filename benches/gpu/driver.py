"""As much of the CUDA driver as it takes to load PTX and time a kernel."""

import array
import ctypes
from ctypes import byref, c_float, c_int, c_size_t, c_uint64, c_void_p

from cases import Case


class Driver:
    def __init__(self) -> None:
        try:
            self.library = ctypes.CDLL("libcuda.so.1")
        except OSError:
            raise SystemExit("cannot load the CUDA driver, libcuda.so.1: run this on a machine with an NVIDIA GPU")
        self.call("cuInit", 0)
        device, context, name = c_int(), c_void_p(), ctypes.create_string_buffer(256)
        self.call("cuDeviceGet", byref(device), 0)
        self.call("cuDeviceGetName", name, len(name), device)
        self.call("cuDevicePrimaryCtxRetain", byref(context), device)
        self.call("cuCtxSetCurrent", context)
        self.name = name.value.decode()

    def call(self, name: str, *arguments: object) -> None:
        status = getattr(self.library, name)(*arguments)
        if status:
            raise SystemExit(f"{name} failed with CUDA error {status}")

    def kernels(self, ptx: bytes, *names: str) -> list[c_void_p]:
        module, kernels = c_void_p(), [c_void_p() for _ in names]
        self.call("cuModuleLoadData", byref(module), ptx)
        for kernel, name in zip(kernels, names):
            self.call("cuModuleGetFunction", byref(kernel), module, name.encode())
        return kernels

    def upload(self, values: array.array) -> c_uint64:
        address, size = c_uint64(), c_size_t(len(values) * values.itemsize)
        self.call("cuMemAlloc_v2", byref(address), size)
        self.call("cuMemcpyHtoD_v2", address, c_void_p(values.buffer_info()[0]), size)
        return address

    def download(self, address: c_uint64, code: str, length: int) -> array.array:
        values = array.array(code, [0]) * length
        self.call("cuMemcpyDtoH_v2", c_void_p(values.buffer_info()[0]), address, c_size_t(length * values.itemsize))
        return values

    def copy(self, target: c_uint64, source: c_uint64, size: int) -> None:
        self.call("cuMemcpyDtoD_v2", target, source, c_size_t(size))

    def free(self, address: c_uint64) -> None:
        self.call("cuMemFree_v2", address)

    def launch(self, kernel: c_void_p, case: Case, arguments: list) -> float:
        """Returns the milliseconds that the kernel took."""
        start, end, elapsed = c_void_p(), c_void_p(), c_float()
        pointers = (c_void_p * len(arguments))(*map(ctypes.addressof, arguments))
        for event in start, end:
            self.call("cuEventCreate", byref(event), 0)
        self.call("cuEventRecord", start, None)
        self.call("cuLaunchKernel", kernel, *case.grid, 1, *case.block, 1, 0, None, pointers, None)
        self.call("cuEventRecord", end, None)
        self.call("cuEventSynchronize", end)
        self.call("cuEventElapsedTime", byref(elapsed), start, end)
        for event in start, end:
            self.call("cuEventDestroy_v2", event)
        return elapsed.value
