"""Pretrained weights from Hugging Face or from a file."""

from pathlib import Path

import huggingface_hub
import safetensors.torch
from mmengine.model import PretrainedInit
from mmengine.registry import WEIGHT_INITIALIZERS
from torch import Tensor, nn

from ..engine.checkpoint import load_weights, read_checkpoint
from ..errors import InputError

HUB = 'hf://'


def read_weights(source: str) -> dict[str, Tensor]:
    """The tensors of ``hf://OWNER/MODEL``, a ``.safetensors`` file or a ``.pth`` file."""
    if source.startswith(HUB):
        try:
            source = huggingface_hub.hf_hub_download(source.removeprefix(HUB), 'model.safetensors')
        except Exception as error:
            raise InputError(
                f'could not download {source} from huggingface.co ({type(error).__name__}). Fetch its '
                'model.safetensors elsewhere, and put the path of that file in its place in the config'
            ) from error
    if not Path(source).is_file():
        raise InputError(f'the pretrained weights {source} do not exist')
    if source.endswith('.safetensors'):
        return safetensors.torch.load_file(source)
    return read_checkpoint(source)['state_dict']


@WEIGHT_INITIALIZERS.register_module(name='StrictPretrained')
class StrictPretrainedInit(PretrainedInit):
    """Like MMEngine's ``Pretrained``, but takes what :func:`read_weights` does and leaves no weight random."""

    def __call__(self, module: nn.Module) -> None:
        load_weights(module, read_weights(self.checkpoint), self.checkpoint)
