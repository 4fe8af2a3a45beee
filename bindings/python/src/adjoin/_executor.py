"""Runs a kernel on the CPU executor, in a process of its own."""

import json
import os
import subprocess
import threading
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _tools
from ._errors import ExecutionError
from ._launch import Launch


class Executor:
    """The process starts at the first launch, and again after a kernel has crashed it."""

    def __init__(self, bitcode: Path, options: Sequence[str]) -> None:
        self._arguments = ["executor", str(bitcode), *options]
        # By the process that started each, since a fork must not talk to its parent's.
        self._processes: dict[int, subprocess.Popen[bytes]] = {}
        self._turn = threading.Lock()
        weakref.finalize(self, _stop, self._processes)

    def launch(self, mode: str, launch: Launch, buffers: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
        """Gives what each buffer holds afterwards."""
        with self._turn:
            try:
                error, after = self._exchange([mode, *launch, [buffer.nbytes for buffer in buffers]], buffers)
            except BaseException:
                # Half of a message may be left in the pipes.
                _stop(self._processes)
                raise
        if error:
            raise ExecutionError(error)
        return after

    def _exchange(self, message: object, buffers: Sequence[NDArray[Any]]) -> tuple[str | None, list[NDArray[Any]]]:
        if os.getpid() not in self._processes:
            pipe = subprocess.PIPE
            command = [str(_tools.command()), *self._arguments]
            self._processes[os.getpid()] = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe)
        process = self._processes[os.getpid()]
        assert process.stdin and process.stdout and process.stderr
        try:
            process.stdin.writelines([f"{json.dumps(message)}\n".encode(), *(buffer.tobytes() for buffer in buffers)])
            process.stdin.flush()
            error = json.loads(process.stdout.readline())
        except (BrokenPipeError, json.JSONDecodeError):
            cause = process.stderr.read().decode(errors="replace").strip().removeprefix("error: ")
            raise ExecutionError(cause.replace("in --at", "in the signature") or "the executor was killed") from None
        received = [] if error else [(buffer, bytearray(process.stdout.read(buffer.nbytes))) for buffer in buffers]
        return error, [np.frombuffer(data, buffer.dtype).reshape(buffer.shape) for buffer, data in received]


def _stop(processes: dict[int, "subprocess.Popen[bytes]"]) -> None:
    if process := processes.pop(os.getpid(), None):
        process.kill()
        process.communicate()
