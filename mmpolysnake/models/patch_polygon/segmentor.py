"""An ``EncoderDecoder`` that keeps the polygons."""

import math
from typing import Any

import numpy as np
import torch
from mmengine.structures import PixelData
from mmseg.models import EncoderDecoder
from mmseg.registry import MODELS
from mmseg.structures import SegDataSample
from mmseg.utils import SampleList
from torch import Tensor

from ...precision import native_precision
from ...tiles import tiles
from ..convolution import use_quick_convolutions
from .heads import PatchPolygonHead
from .patches import Patches, to_logits

# A larger input goes through the network in tiles, each with this much of its surroundings.
TILE, OVERLAP = 2048, 128


@MODELS.register_module()
class PatchSegmentor(EncoderDecoder):
    """In whole-image inference it draws the polygons at the original size, where a stock segmentor resizes logits.

    Each sample also gets its ``patches``. Sliding and flipped inference, and other heads, are left to the stock code.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.to(memory_format=torch.channels_last)  # the layout that oneDNN and tensor cores compute in
        use_quick_convolutions(self)

    def forward(self, inputs: Tensor, *args: Any, **kwargs: Any) -> Any:
        with native_precision(inputs.device):
            return super().forward(inputs, *args, **kwargs)

    def patches(self, inputs: Tensor) -> Patches:
        """The prediction for a batch, in memory that is bounded but for the result's."""
        side = self.decode_head.patch_size
        unit = math.lcm(side, *self.decode_head.decoder.in_strides)
        *lengths, own, overlap = (math.ceil(length / unit) for length in (*inputs.shape[2:], TILE, OVERLAP))
        rows, columns = (tiles(length, own + 2 * overlap, overlap) for length in lengths)
        gates, polygons = [], []
        for y in rows:
            parts = []
            for x in columns:
                crop = inputs[:, :, y.times(unit).seen, x.times(unit).seen]
                part = self.decode_head.patches(self.extract_feat(crop), crop.shape[2:])
                kept = np.s_[:, :, y.times(unit // side).own, x.times(unit // side).own]
                parts.append((part.gates[kept], part.polygons[kept]))
            gates.append(torch.cat([each for each, _ in parts], 3))
            polygons.append(torch.cat([each for _, each in parts], 3))
        return Patches(torch.cat(gates, 2), torch.cat(polygons, 2), side, (inputs.shape[2], inputs.shape[3]))

    @property
    def predicts_patches(self) -> bool:
        return self.test_cfg.get('mode', 'whole') == 'whole' and isinstance(self.decode_head, PatchPolygonHead)

    def predict(self, inputs: Tensor, data_samples: SampleList | None = None) -> SampleList:
        if not (self.predicts_patches and data_samples) or any(sample.get('flip') for sample in data_samples):
            return super().predict(inputs, data_samples)
        patches = self.patches(inputs)
        for index, sample in enumerate(data_samples):
            sample.patches = patches.of_image(index, sample.img_shape)
            self._draw(sample)
        return data_samples

    def _draw(self, sample: SegDataSample) -> None:
        drawn = sample.patches.draw(sample.ori_shape[:2])[0]
        labels = drawn > self.decode_head.threshold if len(drawn) == 1 else drawn.argmax(0, keepdim=True)
        sample.pred_sem_seg = PixelData(data=labels.long())
        # As in MMSegmentation, one channel holds probabilities and several hold logits.
        sample.seg_logits = PixelData(data=drawn if len(drawn) == 1 else to_logits(drawn))
