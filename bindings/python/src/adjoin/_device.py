"""A CUDA kernel, which runs where its arrays are: on a GPU, or else on the CPU executor."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from ._cache import Product
from ._compile import Job
from ._driver import Buffer, Driver
from ._executor import Executor
from ._kernel import Kernel, Mode
from ._launch import LaunchShape
from ._signature import Signature, Sizes


class DeviceKernel(Kernel):
    """Its library is bitcode."""

    def __init__(self, name: str, signature: Signature, product: Product, job: Job, shape: LaunchShape) -> None:
        self.shape, self._options = shape, job.options
        super().__init__(name, signature, product.library, product.description["refused_mode"], job)

    def _open(self) -> None:
        self._executor, self._driver = Executor(self.library, self._options), Driver(self._write_ptx)

    def _write_ptx(self, gpu: str) -> Product:
        return Job(
            (f"./{self.library.name}",), self.library.parent, [*self._options, f"--gpu={gpu}"], [], [], ".ptx"
        ).fetch()

    def can_keep_tape(self) -> bool:
        return False

    def run(self, mode: Mode, values: Sequence[Any], seeds: Sequence[Any] = ()) -> list[NDArray[Any]]:
        self.require(mode)
        buffers, sizes = self.fill(mode, values, seeds, copies=False)
        return self.run_on_cpu(mode, sizes, buffers)

    def run_on_cpu(self, mode: Mode, sizes: Sizes, buffers: list[NDArray[Any]]) -> list[NDArray[Any]]:
        """Takes what each slot holds, and gives what it holds afterwards."""
        launch = self.shape.at(sizes)
        return buffers if launch.is_empty else self._executor.launch(mode, launch, buffers)

    def run_on_gpu(self, mode: Mode, sizes: Sizes, memory: Sequence[tuple[int, int]], stream: int) -> None:
        """Takes the device address and the bytes of each slot, even of a number."""
        launch, slots = self.shape.at(sizes), self.entries[mode].slots
        buffers = [Buffer(*place, slot.is_written) for place, slot in zip(memory, slots, strict=True)]
        if not launch.is_empty:
            self._driver.launch(f"adjoin_call_{mode}", launch, buffers, stream)
