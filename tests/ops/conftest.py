import pytest
import torch


@pytest.fixture(params=['numba', 'triton-interpreter', pytest.param('cuda', marks=pytest.mark.gpu)])
def device(request, monkeypatch):
    """Runs a test once for each kind of kernel, and gives the device for its tensors."""
    if request.param == 'cuda':
        if not torch.cuda.is_available():
            pytest.skip('needs a GPU, and -m gpu')
        return 'cuda'
    if request.param == 'triton-interpreter':
        pytest.importorskip('triton', minversion='3.0')
        monkeypatch.setattr('mmpolysnake.ops.dispatch._BACKENDS', {'cpu': 'triton'})
    return 'cpu'
