#!/usr/bin/env bash
# usage: library_shape.sh LIBRARY
# The library needs only the C library, and exports only hooks and its C API, with no versions.
set -euo pipefail
export LC_ALL=C
status=0

# refuse WHAT LINES
refuse() {
  [[ -n $2 ]] || return 0
  printf '%s:\n%s\n' "$1" "$2"
  status=1
}

needed=$(readelf --dynamic --wide "$1" | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p')
exported=$(nm --dynamic --defined-only "$1" | awk '{print $NF}')

refuse "links more than the C library" \
  "$(grep -Ev '^(lib(c|m|dl|pthread|rt)\.so|ld-linux)' <<<"$needed")"
refuse "exports what is neither a hook nor the C API, or has a version" \
  "$(grep -Evx '(cu|cuda)[A-Z][A-Za-z0-9_]*|cudapool_[a-z_]+|dlsym|(quick_)?exit|_[eE]xit|_ZN3c1027report[A-Za-z]+ToProfiler[A-Za-z0-9_]+|__asan_default_options' <<<"$exported")"
refuse "does not export" \
  "$(printf '%s\n' dlsym cuGetProcAddress_v2 cuMemAlloc_v2 cudaMalloc | grep -Fvx "$exported")"
exit "$status"
