#!/usr/bin/env bash
# Run the tests, from a wheel, on the oldest or the newest stack that we support. Run it in a clone; it needs uv.
# The oldest compiles mmcv, for about 15 minutes; MMCV can name a wheel from an earlier run instead.
set -euo pipefail
[ $# -ge 2 ] || { echo "usage: $0 oldest|newest NEW_FOLDER [pytest options]" >&2; exit 2; }
mkdir "$2"
folder=$(cd "$2" && pwd)
cd "$(dirname "$0")/.."
export VIRTUAL_ENV=$folder/venv

uv build --quiet --wheel --out-dir "$folder"
ours=$(echo "$folder"/mmpolysnake-*.whl)[test]

case $1 in
oldest)
    uv venv --seed --python "${PYTHON_VERSION:-3.11}" "$VIRTUAL_ENV"
    uv pip install torch==2.1.2 torchvision==0.16.2 numpy==1.26.4 'setuptools<70' wheel ninja psutil
    "$VIRTUAL_ENV/bin/pip" wheel --no-deps --no-build-isolation --wheel-dir "$folder" "${MMCV:-mmcv==2.1.0}"
    uv pip install numpy==1.26.4 "$folder"/mmcv-*.whl
    # As a user would add us to what they have: with pip, and with no version named.
    "$VIRTUAL_ENV/bin/pip" install --quiet "$ours"
    "$VIRTUAL_ENV/bin/python" -c 'import mmcv.ops, numpy, torch
assert torch.__version__.startswith("2.1.2") and numpy.__version__ == "1.26.4"
assert mmcv.ops.box_iou_rotated(torch.ones(1, 5), torch.ones(1, 5)) > 0.99'
    ;;
newest)
    uv venv --python "${PYTHON_VERSION:-3.13}" "$VIRTUAL_ENV"
    uv pip install --quiet "$ours"
    ;;
*) echo "$0: $1 is neither oldest nor newest" >&2; exit 2 ;;
esac

uv pip freeze | grep -E '^(mmcv|numba|numpy|opencv|torch|triton)'
"$VIRTUAL_ENV/bin/pytest" "${@:3}"
