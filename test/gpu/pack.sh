#!/usr/bin/env bash
# Builds all that run.sh needs into one folder that can be copied to a machine with a GPU.
#   usage: test/gpu/pack.sh DIR
# BUILD names a configured build folder (default: build), and ARCH the GPU (default: sm_90).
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
hooks=(test/hooks/{hooks_test,libmessages.so,libdeep.so})
ninja -C "$build" "${hooks[@]}"
for file in "${hooks[@]}"; do strip -o "$pack/${file##*/}" "$build/$file"; done
cp -L "$toolkit"/lib64/libcudart.so.?? "$pack/lib/"

# compile NAME SOURCE FLAG...
compile() {
  local program=$pack/$1 source=$root/test/gpu/programs/$2
  if [[ $program -nt $source && $program -nt $0 ]]; then return; fi
  "$nvcc" -std=c++17 -O2 -arch="${ARCH:-sm_90}" -Xlinker -s -o "$program" "$source" "${@:3}"
}
compile frames_static frames.cu
compile frames_shared frames.cu -cudart shared
compile frames_per_thread frames.cu --default-stream per-thread
compile frames_driver driver_frames.cpp -cudart none -L"$toolkit/lib64/stubs" -lcuda
compile call_cost call_cost.cpp -I"$root" -cudart none -L"$toolkit/lib64/stubs" -lcuda
compile traced_job ../../trace/job.cpp
compile demo ../../../tools/demo/edges.cpp -I"$root" "$root/tools/demo/stages_gpu.cu"
for name in churn fill overrun partner stress tenant; do compile "$name" "$name.cu"; done

if [[ -f $build/shim/libcudapool.so ]]; then
  ninja -C "$build" shim/libcudapool.so tools/cudapool
  strip -o "$pack/cudapool" "$build/tools/cudapool"
  strip -o "$pack/libcudapool.so" "$build/shim/libcudapool.so"
  "$root/scripts/bench" --build-only "$pack/bench" --arch "${ARCH:-sm_90}" --library "$pack/libcudapool.so"
  # Built as a user who hunts a leak would, and not stripped.
  compressor=$root/test/gpu/programs/compressor.cu
  if [[ ! $pack/compressor_linked -nt $compressor ]]; then
    "$nvcc" -g -c -o "$pack/compressor.o" "$compressor"
    "$nvcc" -o "$pack/compressor_static" "$pack/compressor.o"
    "$nvcc" -o "$pack/compressor_shared" "$pack/compressor.o" -cudart shared
    "$nvcc" -o "$pack/compressor_linked" "$pack/compressor.o" -L"$pack" -lcudapool
    rm "$pack/compressor.o"
  fi
  "$nvcc" -std=c++20 -g -o "$pack/native" "$root/test/corpus/jobs/native.cpp"
  "$nvcc" -std=c++20 -I"$root" -g -o "$pack/holder" "$root/test/card/holder.cpp" -L"$toolkit/lib64/stubs" -lcuda
  "$nvcc" -g -cudart none -o "$pack/cublas_leak" "$root/test/gpu/programs/cublas_leak.cpp" -lcublas
else
  echo "$0: $build/shim/libcudapool.so is not built, so only bare runs will work" >&2
fi
du -sh "$pack"
