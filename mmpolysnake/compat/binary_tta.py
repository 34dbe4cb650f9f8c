"""Test-time augmentation for heads with one output channel.

Can go when MMSegmentation's ``SegTTAModel`` stops taking the sigmoid of what is a probability already.
"""

from mmseg.models import SegTTAModel
from mmseg.registry import MODELS
from mmseg.utils import SampleList


@MODELS.register_module()
class BinarySafeTTAModel(SegTTAModel):
    def merge_preds(self, data_samples_list: list[SampleList]) -> SampleList:
        for views in data_samples_list:
            for view in views:
                view.pop('patches', None)  # one view's, which the merged prediction is not drawn from
                if self.module.out_channels == 1:
                    view.seg_logits.data = view.seg_logits.data.logit(1e-6)
        return super().merge_preds(data_samples_list)
