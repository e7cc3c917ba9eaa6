#!/usr/bin/env bash
# Everything that needs a GPU: bash benchmarks/gpu.sh [tests] [speed] [train], by default all three.
# DATA names a data folder to train on, and OUT a folder for gpu.json. It needs no Jupyter.
set -uo pipefail
cd "$(dirname "$0")/.."
export PYTHONPATH="$PWD${PYTHONPATH:+:$PYTHONPATH}" PYTHONUNBUFFERED=1

status=0
for part in ${@:-tests speed train}; do
  case $part in
    tests) python3 -m pytest -q tests/fast/test_cuda.py ;;
    speed) python3 -m benchmarks read step ${OUT:+--json "$OUT/gpu.json"} ;;
    train) time for twin in "" --supervised; do
        python3 -m strcr train --preset gpu ${DATA:+--data "$DATA"} $twin || status=1
      done ;;
    *) echo "No part '$part': choose from tests, speed and train." >&2; exit 2 ;;
  esac || status=1
done
exit $status
