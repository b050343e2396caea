from functools import partial

import numpy as np
import pytest
import torch
from scipy.stats import ks_2samp, sem
from sklearn.metrics.pairwise import rbf_kernel

import fourierswarm as fs
from fourierswarm.core.selection import evidence_of
from fourierswarm.nn.exact import GaussianMMDLoss
from tests.core.test_kernel import gram, three_term_mmd2


@pytest.fixture
def sides(rng):
    return torch.tensor(rng.normal(5, 3, (20, 2, 2))), torch.tensor(rng.normal(6, 2, (31, 2, 2)))


def test_the_loss_is_the_unbiased_mmd_before_the_particles_move(sides):
    loss = fs.nn.MMDLoss(32, random_state=0)
    loss(*sides)
    before = loss.kernel.frequencies
    expected = three_term_mmd2(before, *(side.flatten(1).numpy() for side in sides))
    assert loss(*sides).item() == pytest.approx(expected, abs=1e-6)
    assert not np.array_equal(loss.kernel.frequencies, before)


@pytest.mark.parametrize("local", [False, True])
def test_a_call_moves_the_particles_as_adapt_does(sides, local):
    called, adapted = (fs.nn.MMDLoss(16, n_steps=2, local=local, random_state=0) for _ in range(2))
    called(*sides)  # its first step reuses the loss's features
    adapted.adapt(*sides)
    torch.testing.assert_close(called.frequencies, adapted.frequencies)


def test_gradients_reach_both_sides(sides):
    loss = fs.nn.MMDLoss(8, random_state=0).eval()
    assert torch.autograd.gradcheck(
        loss, [side.requires_grad_() for side in sides], eps=1e-2, atol=1e-4
    )


@pytest.mark.parametrize(
    "options", [{"selection": 0}, {"method": "pair", "n_steps": 100, "step_size": 1.0}]
)
def test_particles_climb_in_training_mode_only_and_stay_in_the_ball(sides, options):
    loss = fs.nn.MMDLoss(32, radius=0.4, random_state=0, **options).eval()
    before = loss(*sides)
    assert loss(*sides) == before
    loss.train()
    values = [loss(*sides) for _ in range(60)]
    assert values[-1] > 1.5 * before > 0
    assert (loss.frequencies - loss.start).square().sum(dim=1).mean().sqrt() == pytest.approx(
        0.4, abs=0.02
    )
    assert list(loss.parameters()) == []


def test_a_fresh_module_goes_on_from_a_state_dict(sides):
    first, second = (torch.nn.ModuleDict({"loss": fs.nn.MMDLoss(16)}) for _ in range(2))
    first.loss(*sides)
    second.load_state_dict(first.state_dict())
    assert [first.loss(*sides) for _ in range(3)] == [second.loss(*sides) for _ in range(3)]


@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16, torch.float16])
def test_it_survives_a_change_of_dtype(sides, dtype):
    loss = fs.nn.MMDLoss(64, random_state=0)
    expected = [loss(*sides).item() for _ in range(8)]
    loss = fs.nn.MMDLoss(64, random_state=0)
    loss(*sides)
    loss.to(dtype)
    values = [loss(*(side.to(dtype) for side in sides)).item() for _ in range(7)]
    assert values == pytest.approx(expected[1:], rel=0.1)


def test_it_trains_after_a_first_call_in_inference_mode_and_under_autocast(sides):
    loss, layer = fs.nn.MMDLoss(16, random_state=0), torch.nn.Linear(2, 2)
    with torch.inference_mode():
        loss(*sides)
    with torch.autocast("cpu"):
        loss(layer(sides[0].float()), sides[1]).backward()
    assert layer.weight.grad.abs().min() > 0


def test_a_nan_shows_in_the_loss_and_spares_the_particles(sides):
    loss = fs.nn.MMDLoss(16, random_state=0)
    assert loss(sides[0] * torch.nan, sides[1]).isnan()
    assert loss(*sides).isfinite()


def test_bad_batches_name_their_fault(sides):
    loss = fs.nn.MMDLoss(16)
    with pytest.raises(ValueError, match="at least 2 rows"):
        loss(sides[0][:1], sides[1])
    with pytest.raises(ValueError, match="mismatched widths"):
        loss(sides[0][:, 0], sides[1])
    loss(*sides)
    with pytest.raises(ValueError, match="drawn for 4"):
        loss(sides[0][:, 0], sides[1][:, 0])


def test_the_baseline_is_the_exact_unbiased_mmd(sides):
    x, y = (side.flatten(1).numpy() for side in sides)
    expected = 0
    for gamma in (1 / 2, 1 / 32):
        within = [rbf_kernel(s, gamma=gamma)[~np.eye(len(s), dtype=bool)].mean() for s in (x, y)]
        expected += sum(within) - 2 * rbf_kernel(x, y, gamma=gamma).mean()
    assert GaussianMMDLoss([1, 4])(*sides).item() == pytest.approx(expected)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_gives_the_same_losses(sides):
    on_cpu, on_gpu = fs.nn.MMDLoss(32, random_state=0), fs.nn.MMDLoss(32, random_state=0).cuda()
    for _ in range(3):
        assert on_gpu(*(s.cuda() for s in sides)).item() == pytest.approx(
            on_cpu(*sides).item(), abs=1e-4
        )


def local_mmd2(kernel, x, y):
    """The mean of `kernel` over the positions of every two distinct maps, one pair at a time."""

    def mean(first, second):
        pairs = [(a, b) for a in first for b in second if a is not b]
        return np.mean([kernel(a, b).mean() for a, b in pairs])

    x, y = ([each.flatten(1).T.numpy() for each in side] for side in (x, y))
    return mean(x, x) + mean(y, y) - 2 * mean(x, y)


@pytest.fixture
def maps(rng):
    return torch.tensor(rng.normal(5, 3, (4, 3, 2, 3))), torch.tensor(rng.normal(6, 2, (7, 3, 5)))


def test_the_local_loss_leaves_out_pairs_within_one_map(maps):
    loss = fs.nn.MMDLoss(32, local=True, random_state=0).eval()
    value = loss(*maps).item()
    assert value == pytest.approx(local_mmd2(partial(gram, loss.kernel.frequencies), *maps), 1e-4)
    assert GaussianMMDLoss([2], local=True)(*maps).item() == pytest.approx(
        local_mmd2(partial(rbf_kernel, gamma=1 / 8), *maps)
    )
    assert torch.autograd.gradcheck(
        loss, [side.requires_grad_() for side in maps], eps=1e-2, atol=1e-4
    )


def test_the_local_loss_is_unbiased_where_positions_are_nearly_copies(rng):
    def draw():
        return torch.tensor(rng.normal(size=(6, 2, 1)) + 0.1 * rng.normal(size=(6, 2, 9)))

    local = fs.nn.MMDLoss(32, local=True, renewal=0.05, random_state=0)
    naive = fs.nn.MMDLoss(32, random_state=0).eval()
    batches = [(draw(), draw()) for _ in range(400)]
    values = [local(*batch).item() for batch in batches]
    biased = [naive(*(side.mT.flatten(0, 1) for side in batch)).item() for batch in batches]
    assert abs(np.mean(values)) < 3 * sem(values) < np.mean(biased) / 4


@pytest.mark.parametrize("options", [{}, {"method": "pair", "n_steps": 1000, "step_size": 0.1}])
def test_local_particles_climb(rng, options):
    generated = torch.tensor(rng.normal(0, [[1], [1], [2]], (20, 3, 30)))
    real = torch.tensor(rng.normal(size=(30, 3, 12)))
    loss = fs.nn.MMDLoss(32, local=True, renewal=1e-6, random_state=0, **options)
    values = [loss(generated, real) for _ in range(80)]
    assert values[-1] > 1.5 * values[0] > 0


def test_renewal_draws_from_the_first_base_measure_and_survives_a_state_dict(sides):
    first, second = (
        fs.nn.MMDLoss(2000, base="laplacian", renewal=1, random_state=seed) for seed in range(2)
    )
    first.eval()(*sides)
    start = first.kernel.frequencies
    second.load_state_dict(first.state_dict())
    second(*(100 * side for side in sides))
    assert np.isin(second.kernel.frequencies, start).mean() < 0.01
    assert ks_2samp(second.kernel.frequencies.ravel(), start.ravel()).statistic < 0.04


def test_local_features_need_positions(sides):
    with pytest.raises(ValueError, match=r"feature maps of shape \(n, channels, ...\)"):
        fs.nn.MMDLoss(local=True)(*(side.flatten(1) for side in sides))


def test_selection_finds_a_difference_that_is_finer_than_the_start_sees():
    def late_loss(**settings):
        torch.manual_seed(0)
        loss, values = fs.nn.MMDLoss(64, **settings), []
        for _ in range(300):
            smooth, other = 2 * torch.randn(2, 256, 1)
            values.append(loss(smooth, other.round()).item())  # they differ at frequency 2π
        return np.mean(values[-50:])

    assert late_loss() > 3 * late_loss(selection=0) > 0


def test_a_particles_evidence_is_its_own_mmd(sides):
    x, y = (side.flatten(1).numpy() for side in sides)
    kernel = fs.random_kernel(x, 5, random_state=0)
    expected = [three_term_mmd2(particle[None], x, y) for particle in kernel.frequencies]
    np.testing.assert_allclose(evidence_of(kernel.features(np.vstack([x, y])), len(x)), expected)
