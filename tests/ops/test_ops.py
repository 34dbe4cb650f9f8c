import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import torch
import twins

from mmpolysnake import ops

pytestmark = pytest.mark.filterwarnings('ignore::RuntimeWarning')  # the interpreter's NumPy, on NaN

OPS = {
    'distance': ('signed_distance', {}),
    'soft': ('soft_rasterize', {}),
    'soft-paper': ('soft_rasterize', dict(tau=0.25, squared=False)),
    'coverage': ('polygon_coverage', {}),
}


@pytest.fixture(params=OPS)
def pair(request):
    name, options = OPS[request.param]
    return partial(getattr(ops, name), **options), partial(getattr(twins, name), **options)


def scribbles(count, vertices, size, seed=0):
    """Self-crossing outlines that partly leave the grid."""
    unit = torch.rand(count, vertices, 2, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))
    return (unit * 1.4 - 0.2) * torch.tensor(size[::-1])


def stars(count, vertices, size, seed=0):
    """Concave outlines that do not cross themselves, of alternating winding."""
    rng = np.random.default_rng(seed)
    angles = (np.arange(vertices) + rng.uniform(0, 0.4, (count, vertices))) * 2 * np.pi / vertices
    angles[1::2] *= -1
    offsets = rng.uniform(0.1, 0.65, (count, vertices, 1)) * np.stack([np.cos(angles), np.sin(angles)], -1)
    return torch.tensor((0.5 + offsets) * size[::-1])


def value_and_grad(op, polygons, size):
    polygons = polygons.clone().requires_grad_()
    value = op(polygons, size)
    upstream = torch.randn(value.shape, generator=torch.Generator().manual_seed(1))
    value.backward(upstream.to(value))
    return value.detach().cpu().double(), polygons.grad.cpu().double()


@pytest.mark.parametrize('make', [scribbles, stars])
@pytest.mark.parametrize('count, vertices, size', [(2, 3, (5, 9)), (3, 11, (19, 14)), (1, 6, (70, 3)), (2, 4, (1, 1))])
@pytest.mark.parametrize('dtype, tolerance', [(torch.float64, 1e-6), (torch.float32, 5e-4)])
def test_equals_the_dense_twin(pair, device, make, count, vertices, size, dtype, tolerance):
    op, twin = pair
    polygons = make(count, vertices, size).to(dtype)
    actual, expected = value_and_grad(op, polygons.to(device), size), value_and_grad(twin, polygons.double(), size)
    torch.testing.assert_close(actual, expected, atol=tolerance, rtol=tolerance)


def test_the_gradient_beside_a_long_edge_is_its_normal(device):
    polygons = torch.tensor([[[-200.5, -299.5], [201.5, 302.502], [-300.0, 300.0]]])  # passes 0.0006 from a centre
    actual = value_and_grad(ops.signed_distance, polygons.to(device), (3, 3))[1]
    expected = value_and_grad(twins.signed_distance, polygons.double(), (3, 3))[1]
    torch.testing.assert_close(actual, expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize('seed', range(25))
def test_random_sizes_equal_the_dense_twin(pair, seed):
    op, twin = pair
    count, vertices, *size = np.random.default_rng(seed).integers([1, 3, 1, 1], [20, 12, 80, 24]).tolist()
    polygons = scribbles(count, vertices, size, seed)
    torch.testing.assert_close(value_and_grad(op, polygons, size), value_and_grad(twin, polygons, size))


def test_gradcheck(pair, device):
    polygons = stars(2, 5, (6, 7)).to(device).requires_grad_()
    assert torch.autograd.gradcheck(lambda p: pair[0](p, (6, 7)), polygons, fast_mode=True, nondet_tol=1e-9)


def test_distance_equals_shapely(device):
    shapely = pytest.importorskip('shapely')  # a GPU machine may have only torch
    polygons = stars(4, 9, (12, 17))
    y, x = np.mgrid[:12, :17] + 0.5
    for polygon, field in zip(shapely.polygons(polygons.numpy()), ops.signed_distance(polygons.to(device), (12, 17))):
        sign = np.where(shapely.contains_xy(polygon, x, y), 1, -1)
        np.testing.assert_allclose(field.cpu(), sign * polygon.exterior.distance(shapely.points(x, y)), atol=1e-9)


@pytest.mark.parametrize('snap', [False, True], ids=['anywhere', 'on-pixel-borders'])
def test_coverage_equals_shapely(device, snap):
    shapely = pytest.importorskip('shapely')  # a GPU machine may have only torch
    polygons = stars(40, 7, (8, 11))
    polygons = polygons.round() if snap else polygons
    shapes = shapely.polygons(polygons.numpy())
    valid = shapely.is_valid(shapes)
    y, x = np.mgrid[:8, :11]
    expected = shapely.area(shapely.intersection(shapes[valid, None, None], shapely.box(x, y, x + 1, y + 1)))
    assert valid.sum() > 20
    np.testing.assert_allclose(ops.polygon_coverage(polygons.to(device), (8, 11)).cpu()[valid], expected, atol=1e-9)


def test_a_full_patch_has_no_seam(device):
    patch = torch.tensor([[[0.0, 0], [4, 0], [4, 4], [2, 4], [0, 4]]], device=device)
    assert ops.polygon_coverage(patch, (4, 4)).eq(1).all()


def test_coverage_of_scribbles_stays_within_0_and_1(device):
    coverage = ops.polygon_coverage(scribbles(30, 12, (8, 8)).float().to(device), (8, 8))
    assert coverage.min() >= 0 and coverage.max() == 1


def test_no_polygons(pair, device):
    value, grad = value_and_grad(pair[0], torch.zeros(0, 5, 2, device=device), (4, 6))
    assert value.shape == (0, 4, 6) and grad.shape == (0, 5, 2)


def test_repeated_vertices_change_nothing(pair, device):
    polygons = stars(2, 5, (9, 8)).to(device)
    value, grad = value_and_grad(pair[0], polygons, (9, 8))
    doubled_value, doubled_grad = value_and_grad(pair[0], polygons.repeat_interleave(2, 1), (9, 8))
    torch.testing.assert_close((doubled_value, doubled_grad.view(2, 5, 2, 2).sum(2)), (value, grad))


@pytest.mark.parametrize('point', [(2.2, 3.1), (2.5, 3.5)])
def test_a_polygon_collapsed_to_a_point(pair, device, point):
    polygons = torch.tensor(point, dtype=torch.float64).repeat(1, 4, 1)
    value, grad = value_and_grad(pair[0], polygons.to(device), (6, 5))
    torch.testing.assert_close(value, pair[1](polygons, (6, 5)))
    assert grad.isfinite().all()


@pytest.mark.parametrize('shift', [(1e4, 0), (-1e4, 0), (0, 1e9), (-1e30, 1e30)])
@pytest.mark.parametrize('op', [ops.soft_rasterize, ops.polygon_coverage])
def test_far_off_the_grid_is_empty(op, device, shift):
    value, grad = value_and_grad(op, (stars(2, 5, (6, 5)) + torch.tensor(shift)).float().to(device), (6, 5))
    assert value.abs().max() < 1e-6 and not grad.any()


@pytest.mark.parametrize('op', [ops.soft_rasterize, ops.polygon_coverage])
def test_a_huge_polygon_fills_the_grid(op, device):
    triangle = torch.tensor([[[-1e6, -1e6], [1e6, -1e6], [0, 1e6]]], dtype=torch.float64, device=device)
    torch.testing.assert_close(op(triangle, (3, 4)), triangle.new_ones(1, 3, 4))


@pytest.mark.parametrize('bad', [float('nan'), float('inf'), -float('inf')])
@pytest.mark.parametrize('axis', [0, 1])
def test_a_vertex_that_is_not_finite_spoils_only_its_polygon(pair, device, bad, axis):
    polygons = stars(3, 5, (7, 6)).float().to(device)
    clean_value, clean_grad = value_and_grad(pair[0], polygons, (7, 6))
    polygons[1, 2, axis] = bad
    value, grad = value_and_grad(pair[0], polygons, (7, 6))
    assert value[1].isnan().all()
    torch.testing.assert_close((value[::2], grad[::2]), (clean_value[::2], clean_grad[::2]), atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize('dtype', [torch.float16, torch.bfloat16])
def test_half_precision_is_computed_in_float32(pair, device, dtype):
    polygons = stars(2, 6, (8, 8)).to(device, dtype).requires_grad_()
    value = pair[0](polygons, (8, 8))
    value.sum().backward()
    assert torch.equal(value, pair[0](polygons.float(), (8, 8)).to(dtype))
    assert polygons.grad.dtype == dtype and polygons.grad.isfinite().all()


def test_modules_and_strided_input():
    polygons = stars(4, 6, (8, 9))[::2].transpose(1, 2).contiguous().transpose(1, 2)
    torch.testing.assert_close(ops.SignedDistance((8, 9))(polygons), twins.signed_distance(polygons, (8, 9)))
    torch.testing.assert_close(ops.SoftRasterize((8, 9), 2.0)(polygons), twins.soft_rasterize(polygons, (8, 9), 2.0))
    torch.testing.assert_close(ops.PolygonCoverage((8, 9))(polygons), twins.polygon_coverage(polygons, (8, 9)))


@pytest.mark.parametrize(
    'polygons, size, tau, message',
    [
        (torch.zeros(3, 2), (4, 4), 1, r'got \(3, 2\)'),
        (torch.zeros(1, 2, 2), (4, 4), 1, 'K >= 3'),
        (torch.zeros(1, 3, 2).long(), (4, 4), 1, 'torch.int64'),
        (torch.zeros(1, 3, 2), (0, 4), 1, r'got \(0, 4\)'),
        (torch.zeros(1, 3, 2), (4, 4), 0, 'tau'),
    ],
)
def test_bad_arguments_are_named(polygons, size, tau, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ops.soft_rasterize(polygons, size, tau)


def test_ops_need_no_openmmlab_and_keep_torchs_thread_count():
    program = """
import sys, torch
sys.modules.update(dict.fromkeys(['mmengine', 'mmcv', 'mmdet', 'mmseg', 'cv2', 'torchvision']))
from mmpolysnake.ops import soft_rasterize
torch.set_num_threads(1)
soft_rasterize(torch.rand(2, 3, 2), (4, 4))
print(torch.get_num_threads())
"""
    assert subprocess.check_output([sys.executable, '-c', program], text=True).strip() == '1'
