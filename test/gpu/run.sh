#!/usr/bin/env bash
# Runs checks on a real GPU from a folder that pack.sh made, and writes one log for each part.
#   usage: test/gpu/run.sh DIR [PART...]
# Parts: bare, pooled (the conformance suite). LOGS names the folder for logs (default: DIR/logs).
set -uo pipefail

if [[ $# -lt 1 || ! -x $1/conformance_shared ]]; then
  echo "usage: $0 DIR [PART...], where DIR was made by pack.sh" >&2
  exit 2
fi
pack=$(cd "$1" && pwd)
shift
logs=${LOGS:-$pack/logs}
mkdir -p "$logs"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# conformance_group DOOR FILTER [VARIABLE=VALUE...]
conformance_group() {
  local door=$1 filter=$2 log status
  shift 2
  log=$scratch/$door-${filter//[^a-z]/}.out
  timeout 90 env LD_LIBRARY_PATH="$pack/lib:${LD_LIBRARY_PATH:-}" "$@" \
    "$pack/conformance_$door" "$filter" >"$log" 2>&1
  status=$?
  if [[ $status -ne 0 ]]; then echo "FAILED: $door $filter ended with status $status" >>"$log"; fi
}

# Each group is a process of its own, so a crash hides little. Those that fill the card run alone.
conformance() {
  local door filter
  rm -f "$scratch"/*.out
  for door in shared static; do
    for filter in '[allocation],[driver],[errors],[pointers]' '[waiting],[streams],[pools]' \
      '[graphs],[faults]' '[contexts],[devices]' '[sharing]' '[reset]' '[process]' '[exit]'; do
      conformance_group "$door" "$filter" "$@" &
    done
    wait
    conformance_group "$door" '[pressure]' "$@"
  done
  tail -n +1 "$scratch"/*.out
  ! grep -q '^FAILED: ' "$scratch"/*.out
}

run_part() {
  case $1 in
    bare) conformance ;;
    pooled) conformance LD_PRELOAD="$pack/libcudapool.so" CUDAPOOL_REPORT=off ;;
    *) echo "FAILED: no part is named $1" && return 1 ;;
  esac
}

[[ $# -gt 0 ]] || set -- bare pooled
failed=0
for part in "$@"; do
  start=$SECONDS
  verdict=passed
  run_part "$part" >"$logs/$part.log" 2>&1 || verdict=FAILED failed=1
  echo "== $part: $verdict in $((SECONDS - start)) s"
  grep -E 'FAILED:|^SKIPPED:' "$logs/$part.log" | sort -u | head -n 40
done
echo "Logs: $logs"
exit "$failed"
