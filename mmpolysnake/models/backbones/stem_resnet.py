"""A ResNet that also gives its stem's output."""

from mmseg.models.backbones import ResNet
from mmseg.registry import MODELS
from torch import Tensor


@MODELS.register_module()
class StemResNet(ResNet):
    """MMSegmentation's ResNet with the map at stride 2 first, and then every stage's."""

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        levels = [self.stem(images) if self.deep_stem else self.relu(self.norm1(self.conv1(images)))]
        for index, name in enumerate(self.res_layers):
            levels.append(getattr(self, name)(levels[-1] if index else self.maxpool(levels[0])))
        return tuple(levels)
