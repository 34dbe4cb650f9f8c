"""The order of training where some masks are true and the others are the guide's."""

from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np
from mmdet.registry import DATA_SAMPLERS
from mmengine.dataset import InfiniteSampler
from mmengine.logging import MessageHub

from .guided_dataset import GuidedDataset, has_true_mask


@DATA_SAMPLERS.register_module()
class TrueMasksLastSampler(InfiniteSampler):
    """Ends a run on the true masks alone. Among the guide's many, they would hardly undo its habitual errors.

    In that ending every other image has a true mask. The rest are drawn as usual, so that the detector forgets nothing.
    It is an ``InfiniteSampler`` unless a :class:`GuidedDataset` has masks of both kinds.

    Args:
        share: The most of the run that the ending may take.
        iters_per_mask: The most iterations for each true mask, so that a handful is not learnt by heart.
    """

    def __init__(self, dataset: Any, share: float = 0.25, iters_per_mask: float = 8, **kwargs: Any) -> None:
        super().__init__(dataset, **kwargs)
        is_mixed = isinstance(dataset, GuidedDataset) and dataset.is_mixed
        images = map(dataset.get_data_info, range(len(dataset))) if is_mixed else ()
        counts = [sum(map(has_true_mask, image['instances'])) for image in images]
        self.masked_images, self.share, self.longest = np.flatnonzero(counts), share, iters_per_mask * sum(counts)

    def _is_ending(self) -> bool:
        hub = MessageHub.get_current_instance()
        done, length = hub.get_info('iter', 0), hub.get_info('max_iters', np.inf)
        return length - done <= min(self.share * length, self.longest)

    def _infinite_indices(self) -> Iterator[int]:
        usual, masked = super()._infinite_indices(), self.masked_images
        if not len(masked):
            return usual
        generator = np.random.default_rng(self.seed)
        shuffled = (index for _ in count() for index in generator.permutation(masked).tolist())
        # Both orders always advance, so that a resumed run finds its place by counting.
        return (
            self.size + (other if place % 2 else index) if self._is_ending() else index
            for place, index, other in zip(count(), usual, shuffled)
        )
