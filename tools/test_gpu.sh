#!/usr/bin/env bash
# The GPU tests, then the benchmarks. Run it in a clone. `--parts ops` needs only torch, Triton, NumPy and pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
python=${PYTHON:-python}

"$python" -c 'import sys, torch; sys.exit(0 if torch.cuda.is_available() else "error: torch sees no GPU")'
if [ "$*" = '--parts ops' ]; then tests=tests/ops; else tests=tests; fi
"$python" -m pytest -m gpu "$tests"
"$python" tools/benchmarks/speed.py "$@"
