"""Frozen linear layers that multiply in bytes on a CPU."""

from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from ..ops.integer_product import IntegerWeights
from ..precision import integer_bits

# Apart from the layers, since packed weights can be neither copied nor pickled.
_ROUNDED: WeakKeyDictionary[nn.Module, IntegerWeights] = WeakKeyDictionary()


class IntegerLinear(nn.Linear):
    """It is ``nn.Linear`` itself on a GPU, and wherever a gradient is wanted."""

    def forward(self, inputs: Tensor) -> Tensor:
        is_learning = self.weight.requires_grad or self.bias.requires_grad or inputs.requires_grad
        if is_learning or not (bits := integer_bits(inputs.device)) or torch.jit.is_tracing():
            _ROUNDED.pop(self, None)
            return super().forward(inputs)
        rounded = _ROUNDED.get(self) or _ROUNDED.setdefault(self, IntegerWeights(self.weight.float(), bits))
        rows = inputs.reshape(-1, self.in_features).float().contiguous()
        return rounded.apply(rows, self.bias.float()).view(*inputs.shape[:-1], self.out_features)

    def _load_from_state_dict(self, *args: Any, **kwargs: Any) -> None:
        _ROUNDED.pop(self, None)
        super()._load_from_state_dict(*args, **kwargs)


def use_integers(model: nn.Module) -> None:
    """Switch each linear layer with a bias. Its parameters and their names stay, in full precision."""
    for layer in model.modules():
        if type(layer) is nn.Linear and layer.bias is not None:
            layer.__class__ = IntegerLinear
