#!/usr/bin/env bash
# Builds all that run.sh needs into one folder that can be copied to a machine with a GPU.
#   usage: test/gpu/pack.sh DIR
# BUILD names a configured build folder (default: build).
set -euo pipefail

if [[ $# -ne 1 ]]; then
  echo "usage: $0 DIR" >&2
  exit 2
fi
root=$(cd "$(dirname "$0")/../.." && pwd)
build=${BUILD:-$root/build}
mkdir -p "$1/lib"
pack=$(cd "$1" && pwd)
if ! nvcc=$("$root/scripts/find-nvcc"); then
  echo "$0: no nvcc found; packing needs the CUDA toolkit" >&2
  exit 1
fi
toolkit=$(dirname "$(dirname "$(realpath "$nvcc")")")

ninja -C "$build" test/conformance/conformance_gpu_{shared,static}
for door in shared static; do
  strip -o "$pack/conformance_$door" "$build/test/conformance/conformance_gpu_$door"
done
cp -L "$toolkit"/lib64/libcudart.so.?? "$pack/lib/"

if [[ -f $build/shim/libcudapool.so ]]; then
  ninja -C "$build" shim/libcudapool.so
  strip -o "$pack/libcudapool.so" "$build/shim/libcudapool.so"
else
  echo "$0: $build/shim/libcudapool.so is not built, so only bare runs will work" >&2
fi
du -sh "$pack"
