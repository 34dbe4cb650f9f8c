"""The guide itself: crops in, outlines out."""

from collections.abc import Iterable, Iterator
from itertools import chain, groupby

import numpy as np
import torch
import torch.nn.functional as F
from mmdet.registry import MODELS
from torch import Tensor, nn

from ...datasets.images import cut_out
from ...datasets.letterbox import between_bars, picture_around
from ...geometry import inscribed_ellipse
from ...segmentations import draw_parts, to_parts, trace
from ...side_by_side import side_by_side
from ...version import __version__
from ..cells import OBJECTS_PER_PASS, ROUNDS, THRESHOLD, likeness_of, per_cell, reach_every_line, score_cells
from ..colour import MIN_CONTRAST, raise_contrast, rgb_to_lab
from ..edges import follow_edges
from .correction import correction

# A crop is the box and a quarter of its size on each side, on a square grid.
SIDE, MARGIN = 96, 16
BOX = slice(MARGIN, SIDE - MARGIN)
STEEPNESS = 13.0  # from a cell's score to its logit
MIN_WIDTH = 8  # of the stretch in each line of a tight box that the colours may claim


@MODELS.register_module()
class BoxGuide(nn.Module):
    """Finds each box's object from what sets it apart from its surroundings, and from what its class shares.

    Where some objects have masks, it learns from those to correct its errors on the others.
    It is fitted in closed form on frozen features, so it has no parameters and no state to resume.

    Args:
        encoder: Config of the frozen features.
        threshold: The cell score that parts object from background.
        cell_rounds: Rounds of the coarse stage.
        class_weight: The share of the class's regression in a cell's score.
        pixel_rounds: Rounds of the fine stage.
        tight_boxes: Whether to count on an object reaching every row and column of its box.
        min_contrast: A crop whose standard deviation, on a scale of 0 to 1, is less is stretched toward this.
    """

    in_box: Tensor

    def __init__(
        self,
        encoder: dict,
        threshold: float = THRESHOLD,
        cell_rounds: int = ROUNDS,
        class_weight: float = 0.4,
        pixel_rounds: int = 2,
        tight_boxes: bool = True,
        min_contrast: float = MIN_CONTRAST,
    ) -> None:
        super().__init__()
        self.encoder = MODELS.build(encoder)
        self.threshold, self.cell_rounds, self.class_weight = threshold, cell_rounds, class_weight
        self.pixel_rounds, self.tight_boxes, self.min_contrast = pixel_rounds, tight_boxes, min_contrast
        self.register_buffer('in_box', _fill([[MARGIN, MARGIN, SIDE - MARGIN, SIDE - MARGIN]]), persistent=False)

    def fingerprint(self) -> str:
        """Everything about the guide that its outlines depend on."""
        settings = (self.threshold, self.cell_rounds, self.class_weight, self.pixel_rounds, self.tight_boxes)
        return repr((__version__, type(self.encoder).__name__, self.encoder.extra_repr(), settings, self.min_contrast))

    @torch.no_grad()
    def outline(self, objects: Iterable[dict]) -> list[list[np.ndarray]]:
        """The (K, 2) outlines of each object's pieces, in its image's pixels.

        Args:
            objects: Of one class. Each has a BGR ``image``, its ``box``, the boxes of its class's ``neighbours``,
                and a COCO ``mask`` or None.
        """
        looks = side_by_side(self._look_at, _with_pictures(objects), self.in_box.device)
        features, lab, in_neighbour, in_image, truths, regions = map(torch.stack, zip(*looks))
        side, cells = features.shape[2], features.flatten(2).mT
        in_box = per_cell(self.in_box[None], side)[0]
        scores = score_cells(
            likeness_of(cells, per_cell(lab, side).mT),
            in_box,
            per_cell(in_neighbour, side),
            per_cell(in_image, side),
            self.cell_rounds,
            self.tight_boxes,
            cells,
            self.class_weight,
        ).view(-1, 1, side, side)
        margins = F.interpolate(scores - self.threshold, SIDE, mode='bicubic')[:, 0]
        if len(known := truths.flatten(1).any(1).nonzero()[:, 0]):
            errors = truths[known].float() - (STEEPNESS * margins[known]).sigmoid()
            margins += correction(features, scores, errors, known, in_box > 0)
        masks = self._masks(margins, lab, in_image).cpu().numpy()
        fallback = [inscribed_ellipse([MARGIN, MARGIN, SIDE - MARGIN, SIDE - MARGIN])]
        return [
            [region[:2] + part / SIDE * (region[2:] - region[:2]) for part in trace(mask) or fallback]
            for mask, region in zip(masks, regions.cpu().numpy())
        ]

    def _look_at(self, target: dict) -> tuple[Tensor, ...]:
        image, box = target['image'], np.array(target['box'], dtype=np.float64)
        pad = (box[2:] - box[:2]) * MARGIN / (SIDE - 2 * MARGIN)
        region = np.concatenate([box[:2] - pad, box[2:] + pad])
        left, top, right, bottom = bounds = picture_around(box, target['picture'], image.shape)
        picture, in_picture = image[top:bottom, left:right], region - np.tile(bounds[:2], 2)

        def to_grid(points: object) -> np.ndarray:
            return (np.reshape(points, (-1, 2)) - region[:2]) / (region[2:] - region[:2]) * SIDE  # type: ignore[call-overload]

        def crop(side: int) -> Tensor:
            pixels = torch.from_numpy(cut_out(picture, in_picture, (side, side))).to(self.in_box)
            return raise_contrast(pixels.flip(2).permute(2, 0, 1)[None] / 255, self.min_contrast)

        truth = np.zeros((SIDE, SIDE), bool)
        if parts := to_parts(target['mask'] or []):
            draw_parts(truth, [to_grid(part) for part in parts])
        maps = (
            self.encoder(crop(self.encoder.side_for(np.sqrt((region[2:] - region[:2]).prod()))))[0],
            rgb_to_lab(crop(SIDE))[0],
            _fill(to_grid(target['neighbours'])),
            _fill(to_grid(bounds)),
            torch.from_numpy(truth),
            torch.from_numpy(region),
        )
        return tuple(each.to(self.in_box.device) for each in maps)

    def _masks(self, margins: Tensor, lab: Tensor, in_image: Tensor) -> Tensor:
        if self.tight_boxes:
            margins[:, BOX, BOX] = reach_every_line(margins[:, BOX, BOX], 0, MIN_WIDTH)
        passes = zip(*(each.split(OBJECTS_PER_PASS) for each in (margins, lab, in_image)))
        return torch.cat(
            [
                follow_edges(STEEPNESS * some, colours, self.in_box, valid, self.pixel_rounds, nearby_colours=True)
                > 0.5
                for some, colours, valid in passes
            ]
        )


def _with_pictures(objects: Iterable[dict]) -> Iterator[dict]:
    """Looks for an image's bars once for all its objects."""
    for _, run in groupby(objects, lambda each: id(each['image'])):
        first = next(run)
        picture = between_bars(first['image'])
        yield from (each | dict(picture=picture) for each in chain([first], run))


def _fill(boxes: object) -> Tensor:
    """A crop's grid, with 1 inside any of these boxes."""
    grid = torch.zeros(SIDE, SIDE)
    for x1, y1, x2, y2 in np.clip(np.round(np.array(boxes)), 0, SIDE).astype(int).reshape(-1, 4):
        grid[y1:y2, x1:x2] = 1
    return grid
