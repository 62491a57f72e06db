#!/usr/bin/env bash
# Adds the conformance suite, built on the headers and runtimes of CUDA 11.8 and 12, to a folder that
# pack.sh made. It fetches NVIDIA's packages for them with pip, into .deps.
#   usage: test/gpu/pack-older.sh DIR
# BUILD names the build folder that pack.sh used (default: build).
set -euo pipefail

if [[ $# -ne 1 || ! -x $1/conformance_shared ]]; then
  echo "usage: $0 DIR, where DIR was made by pack.sh" >&2
  exit 2
fi
root=$(cd "$(dirname "$0")/../.." && pwd)
build=${BUILD:-$root/build}
pack=$(cd "$1" && pwd)
toolkit=$(dirname "$(dirname "$(realpath "$("$root/scripts/find-nvcc")")")")
read -ra catch_flags <<<"$(pkg-config --cflags --libs catch2)"

for major in 11 12; do
  packages=$root/.deps/cuda$major
  # The runtime's headers include some that only the compiler's package has.
  [[ -d $packages/nvidia ]] || python3 -m pip install --quiet --no-deps --target "$packages" \
    "nvidia-cuda-runtime-cu$major" "nvidia-cuda-nvcc-cu$major"
  runtime=("$packages"/nvidia/cuda_runtime/lib/libcudart.so.*)
  cp "${runtime[0]}" "$pack/lib/"
  printf '#include "%s"\n' "$root"/test/conformance/{rig/,}*.cpp |
    "${CXX:-g++}" -std=c++20 -s -o "$pack/conformance_cu$major" -I"$root" \
      -isystem "$packages/nvidia/cuda_runtime/include" -isystem "$packages/nvidia/cuda_nvcc/include" \
      -x c++ - -x none "$build/test/libcatch_main.a" "${catch_flags[@]}" "${runtime[0]}" \
      -L"$toolkit/lib64/stubs" -lcuda -ldl -pthread
done
du -sh "$pack"
