#!/usr/bin/env bash
# Runs a test on the real GPU, or skips it where there is none.
#   usage: on-gpu.sh [TOOLKIT_LIBRARIES [VARIABLE=VALUE...] PROGRAM]
set -euo pipefail

if ! nvidia-smi -L 2>/dev/null | grep '^GPU ' >/dev/null; then
  echo "SKIPPED: no GPU"
  exit 77
elif [[ $# -eq 0 ]]; then
  echo "SKIPPED: no CUDA toolkit to link against"
  exit 77
fi
exec env LD_LIBRARY_PATH="$1${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}" "${@:2}"
