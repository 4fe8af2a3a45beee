"""The example that trains in several processes."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np

EXAMPLE = Path(__file__).parents[3] / "examples/torchrun/fit.py"


def fitted(processes):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    options = f"--nproc-per-node {processes} --master-addr 127.0.0.1 --master-port {port}".split()
    command = [sys.executable, "-m", "torch.distributed.run", *options, EXAMPLE]
    printed = subprocess.check_output(command, text=True, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"})
    return [float(word) for word in printed.partition("fitted:")[2].split()]


def test_two_processes_give_the_fit_of_one():
    alone = fitted(1)
    np.testing.assert_allclose(alone, [2.0, 0.5, 0.3], atol=0.02)
    np.testing.assert_allclose(fitted(2), alone, atol=1e-8)
