#!/usr/bin/env bash
# usage: unchanged.sh LIBRARY STATUS COMMAND...
# The command ends with that status, and preloading changes neither that, its output nor its files.
set -euo pipefail
library=$(readlink -f "$1")
expected=$2
shift 2
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# observe NAME [VARIABLE=VALUE...] COMMAND...
observe() {
  local status=0 seen=$scratch/$1
  shift
  mkdir "$seen"
  (cd "$seen" && env "$@" >stdout 2>stderr) || status=$?
  echo "$status" >"$seen/status"
}

observe bare "$@"
observe preloaded LD_PRELOAD="$library" "$@"
observe reporting LD_PRELOAD="$library" CUDAPOOL_VERBOSE=1 CUDAPOOL_REPORT=stderr,report.json "$@"

echo "$expected" | diff - "$scratch/bare/status"
test -s "$scratch/bare/stdout"
diff -r "$scratch/bare" "$scratch/preloaded"
diff -r "$scratch/bare" "$scratch/reporting"
