"""What the polygon losses share."""

from mmengine.logging import MessageHub
from torch import Tensor, nn

from ..boxsnake.supervision import Supervision


class PolygonLoss(nn.Module):
    """Subclasses define :meth:`unweighted`.

    Args:
        loss_weight: The full weight.
        ramp: The share of the run over which the weight rises linearly from 0. It follows the Runner's
            iteration, so it scales with the schedule and survives a resume.
    """

    def __init__(self, loss_weight: float = 1.0, ramp: float = 0.0) -> None:
        super().__init__()
        self.loss_weight, self.ramp = loss_weight, ramp

    def forward(self, supervision: Supervision) -> Tensor:
        hub, weight = MessageHub.get_current_instance(), self.loss_weight
        if self.ramp and hub.get_info('max_iters'):
            weight *= min(hub.get_info('iter') / (self.ramp * hub.get_info('max_iters')), 1.0)
        return weight * self.unweighted(supervision)

    def unweighted(self, supervision: Supervision) -> Tensor:
        raise NotImplementedError


def mean_where(values: Tensor, chosen: Tensor) -> Tensor:
    """The mean of (layers, N) values over the layers, and over the polygons whose ``chosen`` is 1; 0 if none is."""
    return (values.mean(0) * chosen).sum() / chosen.sum().clamp(min=1)


def dice_distance(prediction: Tensor, target: Tensor) -> Tensor:
    """1 - Dice along the last dimension, with squares in the denominator."""
    return 1 - 2 * (prediction * target).sum(-1) / (prediction.square().sum(-1) + target.square().sum(-1) + 1e-5)
