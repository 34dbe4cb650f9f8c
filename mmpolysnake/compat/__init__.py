"""Workarounds for the OpenMMLab stack, one per file. Each says when it can go."""

from . import cityscapes_numpy, config_scheme, find_loader, lazy_registration, mmcv_ext


def install() -> None:
    """Put in place what has to precede the stack's own imports. This imports none of it."""
    mmcv_ext.install()
    find_loader.install()
    config_scheme.install()
    lazy_registration.install()
    cityscapes_numpy.install()
