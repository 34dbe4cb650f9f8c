"""Fixtures import what is heavy when they are used, so that tests/ops runs without OpenMMLab."""

import os

# Test processes share the cores, so an idle thread must not spin. torch reads this at its import.
os.environ.setdefault('OMP_WAIT_POLICY', 'passive')

import pytest
import torch

from mmpolysnake import config_path

# The same arithmetic on every CPU. test_precision.py turns bfloat16 on, also on every CPU.
os.environ['MMPOLYSNAKE_FLOAT32'] = '1'


def pytest_configure(config):
    # The other tests want runs that repeat exactly, and more ranks than there may be GPUs.
    if config.option.markexpr != 'gpu':
        os.environ['CUDA_VISIBLE_DEVICES'] = ''
    # Triton reads this at its import, which torchvision sets off. Without a GPU its interpreter runs the kernels.
    if not torch.cuda.is_available():
        os.environ['TRITON_INTERPRET'] = '1'


@pytest.fixture(scope='session')
def scenes(tmp_path_factory):
    from mmpolysnake.datasets.scenes import write_scenes

    folder = tmp_path_factory.mktemp('scenes')
    write_scenes(folder, 7, seed=0)
    return folder


def _fit(data, out, recipe, options=None):
    from mmpolysnake.apis import fit

    fit(data, out, iters=10, recipe=config_path(recipe), cfg_options=options)
    return out


@pytest.fixture(scope='session')
def box_run(scenes, tmp_path_factory):
    """The folder of a very short `fit` on boxes."""
    return _fit(scenes / 'boxes.json', tmp_path_factory.mktemp('box_run'), 'guided/guided_tiny_demo.py')


@pytest.fixture(scope='session')
def mask_run(scenes, tmp_path_factory):
    """The folder of a very short `fit` on masks. So early, Muon's would draw next to no foreground to test on."""
    options = {'optim_wrapper.optimizer.type': 'AdamW'}
    return _fit(scenes, tmp_path_factory.mktemp('mask_run'), 'patch_polygon/patch-polygon_tiny_demo.py', options)


@pytest.fixture
def with_cores():
    """Sets torch's number of threads, until the test ends."""
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)
