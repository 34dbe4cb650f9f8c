"""Raising the contrast of faint images."""

import numpy as np
import pytest
import torch
from helpers import build
from mmdet.models.data_preprocessors import DetDataPreprocessor

from mmpolysnake.models.boxsnake import ContrastPreprocessor
from mmpolysnake.models.colour import MAX_GAIN, raise_contrast


def test_contrast_is_raised_only_where_it_falls_short():
    noise = torch.rand(1, 3, 32, 32, generator=torch.Generator().manual_seed(0))
    noise = (noise - noise.mean((2, 3), keepdim=True)) / noise.std()
    images = 0.45 + noise * torch.tensor([0, 0.005, 0.04, 0.09, 0.2]).view(-1, 1, 1, 1)
    raised, expected = raise_contrast(images, 0.1), torch.tensor([0, 0.005 * MAX_GAIN, 0.1, 0.1, 0.2])
    torch.testing.assert_close(raised.std((1, 2, 3)), expected, atol=1e-3, rtol=0)
    assert torch.equal(raised[-1], images[-1]) and torch.equal(raise_contrast(images, 0), images)


@pytest.mark.parametrize('seed', range(10))
def test_small_objects_on_a_plain_background_are_not_clipped(seed):
    rng = np.random.default_rng(seed)
    image = np.full((64, 64, 3), rng.random(3))
    image[:2, :8] += (rng.random((2, 8, 3)) - image[0, 0]) * rng.random()
    raised = raise_contrast(torch.from_numpy(image).permute(2, 0, 1)[None], 0.21)[0].flatten(1).numpy()
    assert raised.min() > -1e-9 and raised.max() < 1 + 1e-9
    assert np.ptp(raised, axis=1).max() == pytest.approx(min(MAX_GAIN * np.ptp(image, axis=(0, 1)).max(), 1))
    for before, after in zip(image.reshape(-1, 3).T, raised):
        assert np.corrcoef(before, after)[0, 1] == pytest.approx(1)


def test_the_network_sees_a_dim_image_as_a_plain_one_and_no_padding_counts():
    config = dict(mean=[120] * 3, std=[60] * 3, bgr_to_rgb=True, pad_size_divisor=32)
    plain = torch.randint(0, 64, (3, 40, 20), generator=torch.Generator().manual_seed(0), dtype=torch.uint8) * 4
    seen = ContrastPreprocessor(0.28, **config)(dict(inputs=[plain, plain // 4], data_samples=None))['inputs']
    [stock] = DetDataPreprocessor(**config)(dict(inputs=[plain], data_samples=None))['inputs']
    torch.testing.assert_close(seen[0], stock)
    assert (seen[1] - stock).abs().mean() < 0.1 and not seen[1, :, 40:].any()


def test_the_default_model_stretches_its_close_ups():
    model = build('guided/guided_dino-r18_fpn_small.py')
    faint = np.random.default_rng(0).integers(40, size=(64, 64, 3), dtype=np.uint8)
    assert model.batch_of([faint])[0].std() > 0.9
