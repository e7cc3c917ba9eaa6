#!/usr/bin/env bash
# Everything that needs a GPU, in under ten minutes: bash benchmarks/gpu.sh [DATA_FOLDER]
# It needs no Jupyter, and no lmdb unless a data folder is given.
set -euo pipefail
cd "$(dirname "$0")/.."
export PYTHONPATH="$PWD${PYTHONPATH:+:$PYTHONPATH}" PYTHONUNBUFFERED=1

python3 -m pytest -q tests/test_cuda.py
python3 benchmarks/speed.py step read views
time for twin in "" --supervised; do
  python3 -m strcr train --preset gpu ${1:+--data "$1"} $twin
done
