"""A data preprocessor for images that are dim or hazy."""

from typing import Any

from mmdet.models.data_preprocessors import DetDataPreprocessor
from mmdet.registry import MODELS

from ..colour import MIN_CONTRAST, raise_contrast


@MODELS.register_module()
class ContrastPreprocessor(DetDataPreprocessor):
    """Frozen layers cannot adapt to low contrast, so it is raised in each window, close-up or image before them.

    Args:
        min_contrast: An input whose standard deviation, on a scale of 0 to 1, is less is stretched toward this.
    """

    def __init__(self, min_contrast: float = MIN_CONTRAST, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.min_contrast = min_contrast

    def forward(self, data: dict, training: bool = False) -> dict:
        images = self.cast_data(data['inputs'])
        raised = [255 * raise_contrast(image[None] / 255, self.min_contrast)[0] for image in images]
        return super().forward(data | dict(inputs=raised), training)
