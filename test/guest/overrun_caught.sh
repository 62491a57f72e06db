#!/usr/bin/env bash
# usage: overrun_caught.sh LIBRARY SANITIZED_PROGRAM
set -eu
LD_PRELOAD=$(readlink -f "$1") "$2" overrun 2>&1 | grep 'AddressSanitizer: heap-buffer-overflow'
