import copy

import pytest
import torch
from timm.optim import Muon

from mmpolysnake.engine.muon import MuonAdamW, orthogonalise


def descend(optimiser, steps, seed=0):
    """The parameters, after steps on random gradients."""
    parameters, random = optimiser.param_groups[0]['params'], torch.Generator().manual_seed(seed)
    for _ in range(steps):
        for each in parameters:
            each.grad = torch.randn(each.shape, generator=random)
        optimiser.step()
    return parameters


def ones(*shapes):
    return [torch.ones(shape, requires_grad=True) for shape in shapes]


@pytest.mark.parametrize('shape', [(8, 40), (40, 8), (16, 24)])
def test_singular_values_go_near_one_and_their_directions_stay(shape):
    matrix = 1000 * torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    middle = left.T @ orthogonalise(matrix) @ right.T
    torch.testing.assert_close(middle, middle.diag().diag(), atol=1e-3, rtol=0)
    assert middle.diag().min() > 0.65 and middle.diag().max() < 1.2


def test_no_gradient_gives_no_step():
    assert not orthogonalise(torch.zeros(5, 7)).any()


def test_matrices_and_kernels_move_as_in_timm():
    shapes, settings = [(12, 20), (20, 12), (8, 4, 3, 3)], dict(lr=0.01, weight_decay=0.1)
    theirs = Muon(ones(*shapes), momentum=0.9, nesterov=True, ns_coefficients=(3.4445, -4.775, 2.0315), **settings)
    for found, expected in zip(descend(MuonAdamW(ones(*shapes), **settings), 5), descend(theirs, 5)):
        assert (found - expected).norm() < 0.05 * (1 - expected).norm()  # timm's multiplies in bfloat16


def test_vectors_and_thin_matrices_move_as_in_adamw():
    shapes = [(9,), (2, 30), (30, 1, 1, 1)]
    expected = descend(torch.optim.AdamW(ones(*shapes), betas=(0.9, 0.95)), 3)
    torch.testing.assert_close(descend(MuonAdamW(ones(*shapes)), 3), expected, atol=0, rtol=0)


def test_a_saved_state_goes_on_exactly():
    first = MuonAdamW(ones((6, 9), (9,)))
    second = MuonAdamW([each.detach().clone().requires_grad_() for each in descend(first, 3)])
    second.load_state_dict(copy.deepcopy(first.state_dict()))
    torch.testing.assert_close(descend(second, 2, seed=1), descend(first, 2, seed=1), atol=0, rtol=0)


def test_a_step_that_overflows_under_a_loss_scale_is_skipped():
    [weight], scaler = ones((6, 9)), torch.amp.GradScaler('cpu')
    scaler.scale(weight.sum() * 1e38).backward()
    scaler.step(MuonAdamW([weight], fused=True))
    assert (weight == 1).all()
