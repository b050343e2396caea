import subprocess
import sys

import numpy as np
import safetensors.torch

import fourierswarm as fs
from tests.nn import ranks
from tests.nn.resnets import random_resnet_weights


def test_two_processes_give_the_gradient_of_one_and_keep_the_same_particles(tmp_path):
    safetensors.torch.save_file(random_resnet_weights(), tmp_path / "model.safetensors")
    on_loopback = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", *on_loopback]
    subprocess.run([*launch, ranks.__file__, tmp_path], check=True, timeout=200)
    first, second = (dict(np.load(tmp_path / f"{rank}.npz")) for rank in range(2))
    np.testing.assert_equal(first, second)
    for name, alone in ranks.compute(tmp_path).items():
        if "picture" not in name:  # a budget in minutes, and batch norm sees one shard
            np.testing.assert_allclose(
                first[name], alone, atol=2e-3 * np.abs(first[name]).max(), err_msg=name
            )
    assert fs.load(tmp_path / "model").progress_.step == 16
