import numpy as np
import psutil
import pytest

import fourierswarm as fs
from fourierswarm import _limits, storage
from tests.test_storage import FIXTURES

GENERATOR = FIXTURES / "image-generator-1.safetensors"
MANY = np.broadcast_to(1.0, (10**7, 1))


@pytest.mark.parametrize(
    ("work", "message"),
    [
        (lambda: fs.random_kernel(np.eye(2), 10**13), "GB.*lower n_particles"),
        (lambda: fs.ParticleKernel([1.0])(MANY), "Gram matrix would take about 800,000 GB"),
        (lambda: fs.ParticleKernel(MANY[: 10**6]).features(MANY), "fewer rows"),
        (lambda: fs.compare(np.eye(9), np.eye(9), n_permutations=10**12), "lower n_permutations"),
        (lambda: fs.compare(np.ones((2, 30_000)), np.ones((2, 30_000))), "limit is 20,000"),
        (lambda: fs.load(GENERATOR).sample(10**13), "ask for fewer"),
    ],
)
def test_too_much_is_refused_with_the_estimate_and_the_cure(work, message):
    with pytest.raises(ValueError, match=message):
        work()


def test_a_model_that_claims_a_huge_shape_is_refused(tmp_path):
    fs.load(GENERATOR).save(tmp_path / "huge")
    saved = storage.read(tmp_path / "huge")
    saved.metadata["value"]["fields"]["recipe"]["fields"]["width"] = 10**5
    storage.write(tmp_path / "huge", saved)
    with pytest.raises(ValueError, match=r"damaged.*holds fewer"):
        fs.load(tmp_path / "huge")


def test_a_containers_limit_counts(tmp_path, monkeypatch):
    limits = [tmp_path / "unlimited", tmp_path / "absent", tmp_path / "limited"]
    limits[0].write_text("max\n")
    limits[2].write_text(f"{psutil.Process().memory_info().rss + 2 * 10**8}\n")
    monkeypatch.setattr(_limits, "_group_limits", limits.copy)
    with pytest.raises(ValueError, match=r"about 0.8 GB, and 0.2 GB are available"):
        fs.ParticleKernel([1.0])(MANY[:10_000])


def test_the_limit_of_a_group_above_this_process_counts(monkeypatch):
    limit = psutil.Process().memory_info().rss + 2 * 10**8
    files = {"/proc/self/cgroup": "0::/job/task\n", "/sys/fs/cgroup/job/memory.max": str(limit)}
    monkeypatch.setattr(_limits.Path, "read_text", lambda path: files.get(path.as_posix(), "max"))
    assert _limits.memory() == pytest.approx(2e8, rel=0.1)


def test_ulimit_counts(monkeypatch):
    resource = pytest.importorskip("resource")
    limit = psutil.Process().memory_info().vms + 2 * 10**8
    monkeypatch.setattr(resource, "getrlimit", lambda kind: (limit, limit))
    assert _limits.memory() == pytest.approx(2e8, rel=0.1)
