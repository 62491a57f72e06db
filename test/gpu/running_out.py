"""Sharing a card with a partner, and surviving a spike by spilling."""

from concurrent.futures import ThreadPoolExecutor

from process import Process, require
from tensors import ALLOCATORS

MIB = 1 << 20
SPILL = {"CUDAPOOL_SPILL": "16G"}
PYTORCH = {name: ALLOCATORS[name] for name in ("its cache", "expandable segments", "no cache")}


def partner(program, library=None):
    process = Process([program], library)
    process.next_result()
    return process


def seconds_to_take(process, amount, pieces):
    process.send_line(f"{amount} {pieces}")
    return process.next_result()


def neighbours(program, emptying, library):
    bare, first, second = partner(program), partner(program, library), partner(program, library)
    alone = seconds_to_take(bare, 60, 1)
    seconds_to_take(first, 60, 100)
    require(seconds_to_take(bare, 60, 1) >= 0, "a bare partner failed after cudaFree")
    seconds_to_take(first, 60, 100)
    require(seconds_to_take(bare, 60, 1) < 0, "the cache is not warm, so this proves nothing")
    asking = seconds_to_take(second, 60, 1)
    require(0 <= asking <= 0.5 + alone, f"a partner under cudapool took {asking} s")
    for process in (first, second):
        process.finish()
    torch = Process(emptying, library)
    torch.next_result()
    require(seconds_to_take(bare, 60, 1) >= 0, "a bare partner failed after empty_cache()")
    for process in (torch, bare):
        process.finish()
    return f"at once for a bare partner; from a warm cache in {asking} s, against {alone} s"


def train(command, library, settings):
    process = Process(command, library, settings)
    result = process.result()
    (gpu,) = process.reports()[0]["gpus"]
    return result, gpu, process.reports()[0]


def check_spike(name, free, spilled):
    (expected, _, _), (result, gpu, _) = free, spilled
    require(gpu["peak_spilled_bytes"] > 0, f"{name}: nothing spilled")
    require(result["losses"] == expected["losses"], f"{name}: the losses differ")
    before, spike, after = (1000 * seconds for seconds in result["seconds"].values())
    print(
        f"  pooled, {name}: {gpu['peak_spilled_bytes'] // MIB} MiB spilled for "
        f"{gpu['spilled_seconds']:.1f} s; steps of {before:.1f}, {spike:.0f} and {after:.1f} ms; "
        f"the long one takes {1000 * expected['seconds']['spike']:.0f} with room"
    )
    return after <= 1.1 * before


def spikes(command, program, library):
    def in_parallel(work):
        with ThreadPoolExecutor(8) as threads:
            return dict(zip(PYTORCH, threads.map(work, PYTORCH), strict=True))

    def under(limit, name):
        return train(command, library, PYTORCH[name] | SPILL | {"CUDAPOOL_LIMIT": str(limit)})

    free = in_parallel(lambda name: train(command, library, PYTORCH[name]))
    peak = max(report["frameworks"][0]["peak_live_bytes"] for _, _, report in free.values())
    room = int(peak / 1.2)
    limited = {name: under(room, name) for name in PYTORCH}
    recovered = [check_spike(f"{name}, limit", free[name], limited[name]) for name in PYTORCH]

    def spills_at(share, name):
        need = limited[name][1]["needed_limit_bytes"]
        return under(int(need * share), name)[1]["peak_spilled_bytes"] > 0

    with ThreadPoolExecutor(2) as threads:
        tight, ample = threads.map(
            lambda share: in_parallel(lambda name: spills_at(share, name)), (0.91, 1.1)
        )
    require(all(tight.values()) and not any(ample.values()), f"the need is off: {tight}, {ample}")

    # A process's context and code, and the room that is left for more, come on top.
    parts = free["its cache"][1]["parts"]
    occupant = partner(program)
    seconds_to_take(occupant, (room + parts["context"] + parts["modules"]) // MIB + 512, 0)
    for name, settings in PYTORCH.items():
        spilled = train(command, library, settings | SPILL)
        recovered.append(check_spike(f"{name}, full card", free[name], spilled))
    occupant.finish()
    require(all(recovered), "steps after the spike were over 10% slower")
    return f"the same losses with {room // MIB} MiB for tensors of {peak // MIB}; the need is right"
