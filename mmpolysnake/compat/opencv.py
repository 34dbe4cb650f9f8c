"""Explain OpenCV's import error on a server without graphics libraries.

Can go when MMEngine and mmcv accept opencv-python-headless.
"""

from importlib import import_module


def require_opencv() -> None:
    try:
        import_module('cv2')
    except ImportError as error:
        raise SystemExit(
            f'error: OpenCV cannot load ({error}). Run: apt-get install libgl1 libglib2.0-0 '
            '(or, without root: pip install --force-reinstall --no-deps opencv-python-headless)'
        ) from None
