#!/usr/bin/env bash
# Adds UCX 1.15 and 1.22, a CUDA-aware Open MPI and the programs that use them to a folder that
# pack.sh made. It fetches them from PyPI and conda-forge, into .deps.
#   usage: test/gpu/pack-neighbours.sh DIR
set -euo pipefail

if [[ $# -ne 1 || ! -x $1/conformance_shared ]]; then
  echo "usage: $0 DIR, where DIR was made by pack.sh" >&2
  exit 2
fi
# shellcheck source=scripts/environment.sh
source "$(dirname "$0")/../../scripts/environment.sh"
pack=$(cd "$1" && pwd)
nvcc=$("$root/scripts/find-nvcc")

# copy_libraries FROM TO PATTERN...: each file whose name matches.
copy_libraries() {
  local from=$1 to=$2 pattern file
  for pattern in "${@:3}"; do
    while read -r file; do
      mkdir -p "$(dirname "$to/$file")"
      cp -L "$from/$file" "$to/$file"
    done < <(find "$from" -name "$pattern" -printf '%P\n')
  done
}

for release in cu12==1.15 cu13==1.22; do
  ucx=ucx${release#*==}
  [[ -d $deps/$ucx ]] || python3 -m pip install --quiet --no-deps --target "$deps/$ucx" "libucx-$release.*"
  copy_libraries "$deps/$ucx" "$pack/$ucx" 'libuc[mpst].so.0' 'libuc[mt]_cuda.so.0' 'lib*-*.so.*'
done
oldest=$deps/ucx1.15/libucx
"$nvcc" -std=c++17 -O2 -cudart shared -o "$pack/exchange_ucx" "$root/test/gpu/programs/exchange_ucx.cpp" \
  -I"$oldest/include" -L"$oldest/lib" -lucp -Xlinker -rpath-link="$oldest/lib"

mpi=$deps/openmpi
[[ -d $mpi ]] || conda_install "$mpi" 'openmpi=4.1.6=h*'
mkdir -p "$pack/openmpi/"{bin,share}
cp -L "$mpi/bin/mpirun" "$pack/openmpi/bin/"
cp -r "$mpi/share/openmpi" "$pack/openmpi/share/"
copy_libraries "$mpi/lib" "$pack/openmpi/lib" 'libmpi.so.40' 'libopen-*.so.40' 'libmca_common_*.so.??' \
  'libmca_common_*.so.?' 'mca_*.so' 'libz.so.1'
"$nvcc" -std=c++17 -O2 -cudart shared -DOMPI_SKIP_MPICXX -o "$pack/exchange_mpi" \
  "$root/test/gpu/programs/exchange_mpi.cpp" -I"$mpi/include" "-Xlinker=$mpi/lib/libmpi.so"
du -sh "$pack"
