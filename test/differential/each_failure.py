"""Fails each driver call, or each host allocation of the pool, in turn.

The program must not crash or hang, its blocks must keep their bytes, and at its end no memory may
be lost.
"""

import argparse
import itertools
import sys

from runs import Run, run

UNKNOWN_ERROR = 999
MOST_SHOWN = 20


def run_failing(options: argparse.Namespace, number: int) -> Run:
    arguments = [options.program, "tour", str(options.seed)]
    if options.scarce_host:
        preload = f"{options.preload}:{options.scarce_host}"
        return run(arguments, {"LD_PRELOAD": preload, "FAILING_HOST_ALLOCATION": str(number)})
    return run([*arguments, str(number), str(options.code)], {"LD_PRELOAD": options.preload})


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("preload", help="the value of LD_PRELOAD")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--code", type=int, default=UNKNOWN_ERROR, help="of the failing call")
    parser.add_argument("--scarce-host", help="that library's path, to fail host allocations")
    options = parser.parse_args()

    injections = failures = 0
    for number in itertools.count(1):
        result = run_failing(options, number)
        injected = [line for line in result.lines if line.startswith("injected")]
        if result.complaint:
            print(result.command, *injected, result.complaint, "", sep="\n")
            failures += 1
        # A program that crashed may not have said what struck it.
        if failures >= MOST_SHOWN or not (injected or result.complaint):
            break
        injections += 1

    print(f"{injections} failures injected, {failures} not survived")
    return 0 if injections > 0 and failures == 0 else 1


if __name__ == "__main__":
    sys.exit(main())
