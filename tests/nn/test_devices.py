"""What other devices insist on, checked with mocks."""

import threading

import numpy as np
import pandas as pd
import pytest
import torch
from threadpoolctl import threadpool_info, threadpool_limits
from torch.overrides import TorchFunctionMode

import fourierswarm as fs
from fourierswarm.core.threads import serial_blas
from fourierswarm.nn import parallel


class LikeMps(TorchFunctionMode):
    """Runs "mps" on the CPU, where it refuses float64 and ndtri to all but ``.cpu()``'s results."""

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        def is_mps(value):
            return isinstance(value, str | torch.device) and str(value) == "mps"

        if function is torch.device:
            return function(*arguments)
        keywords = keywords or {}
        moves = any(map(is_mps, [*arguments, *keywords.values()]))
        arguments = ["cpu" if is_mps(each) else each for each in arguments]
        result = function(*arguments, **{k: "cpu" if is_mps(v) else v for k, v in keywords.items()})
        if function is torch.Tensor.cpu:
            result = result.clone()
            result.is_on_host = True
        if function in (torch.Tensor.double, torch.special.ndtri):
            assert hasattr(arguments[0], "is_on_host"), f"MPS has no {function.__name__}"
        if function.__name__ == "adaptive_avg_pool2d":
            assert not np.mod(arguments[0].shape[2:], result.shape[2:]).any(), "uneven pooling"
        assert not (moves and getattr(result, "dtype", None) == torch.float64), "MPS has no float64"
        return result


def test_no_float64_reaches_mps(rng, digits):
    x = rng.normal(size=(40, 2))
    with LikeMps():
        kernel = fs.learn_kernel(x, x[:, 0] > 0, 8, n_steps=2, device="mps", random_state=0)
        np.testing.assert_allclose(kernel.embed(x, device="mps"), kernel.embed(x), atol=1e-5)
        table = fs.TableGenerator(n_steps=4, device="mps").fit(pd.DataFrame(x))
        assert table.sample(3).shape == (3, 2)
        assert table.kernel_.frequencies.dtype == np.float64
        pictures = fs.ImageGenerator(n_steps=4, device="mps").fit(digits[:50])
        assert pictures.kernel_.frequencies.dtype == np.float64


def test_mps_embeds_rows_that_float32_could_not_tell_apart(rng):
    seconds = 1.7e9 + rng.normal(0, 600, (200, 1))
    kernel = fs.random_kernel(seconds, 32, random_state=0)
    with LikeMps():
        np.testing.assert_allclose(
            kernel.embed(seconds, device="mps"), kernel.embed(seconds), atol=1e-5
        )


def test_the_generators_ignore_the_default_dtype_and_autocast(rng, digits):
    table = pd.DataFrame(rng.normal(size=(40, 2)))

    def samples():
        rows = fs.TableGenerator(n_steps=2, random_state=0).fit(table).sample(3)
        return rows.to_numpy(), fs.ImageGenerator(n_steps=4, random_state=0).fit(
            digits[:50]
        ).sample(3)

    usual = samples()
    torch.set_default_dtype(torch.float64)
    try:
        with torch.autocast("cpu"):
            np.testing.assert_equal(samples(), usual)
        assert torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)


def test_bfloat16_is_compared_as_float32(rng):
    a, b = torch.tensor(rng.normal(size=(2, 50, 2))).bfloat16()
    pvalues = {
        fs.compare(*pair, random_state=0).pvalue for pair in [(a, b), (a.float(), b.float())]
    }
    assert len(pvalues) == 1


def test_nccl_gets_only_cuda_tensors(monkeypatch):
    sent = []

    def to_cuda(tensor):
        sent.append(tensor.clone())
        return sent[-1]

    def collective(tensor, *_):
        assert tensor is sent[-1]
        tensor.mul_(2)

    monkeypatch.setattr(parallel, "n_ranks", lambda: 2)
    monkeypatch.setattr(torch.Tensor, "cuda", to_cuda)
    monkeypatch.setattr(parallel.dist, "get_backend", lambda: "nccl")
    monkeypatch.setattr(parallel.dist, "broadcast", collective)
    monkeypatch.setattr(parallel.dist, "all_reduce", collective)
    parallel.follow_the_leader([buffer := torch.ones(2)])
    mean, count = parallel.pooled_mean(torch.ones(2), 3)
    assert (buffer.tolist(), mean.tolist(), count) == ([2, 2], [1, 1], 6)


@pytest.mark.parametrize(
    ("device", "message"), [("cuda:0", "a GPU of its own"), ("cuda", "cannot use the device")]
)
def test_under_torchrun_a_wrong_device_is_named(monkeypatch, device, message):
    monkeypatch.setenv("LOCAL_RANK", "99")
    monkeypatch.setenv("WORLD_SIZE", "100")
    with pytest.raises(ValueError, match=message):
        parallel.join(device)


def test_blas_gets_its_threads_back_when_the_last_user_is_not_the_first():
    def limits():
        return [each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"]

    entered, may_leave = threading.Event(), threading.Event()

    def second_user():
        with serial_blas():
            entered.set()
            may_leave.wait()

    with threadpool_limits(2, "blas"):
        before, thread = limits(), threading.Thread(target=second_user)
        with serial_blas():
            thread.start()
            entered.wait()
        may_leave.set()
        thread.join()
        assert limits() == before
