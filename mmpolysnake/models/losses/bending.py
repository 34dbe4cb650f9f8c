"""A loss on a polygon's own shape."""

from mmdet.registry import MODELS
from torch import Tensor

from ..boxsnake.outlines import to_unit
from ..boxsnake.supervision import Supervision
from .base import PolygonLoss


@MODELS.register_module()
class BendingLoss(PolygonLoss):
    """The mean length of the difference between consecutive edges, in box sizes.

    Where an outline is uncertain, :class:`ContourLoss` rewards a scribble over all the places where it might be.
    This makes that cost more than it gains. The lengths are not squared, so a true corner costs little.
    """

    def unweighted(self, supervision: Supervision) -> Tensor:
        vertices = to_unit(supervision.outlines.polygons, supervision.boxes[supervision.objects])
        return (vertices.roll(1, 2) - 2 * vertices + vertices.roll(-1, 2)).norm(dim=-1).mean()
