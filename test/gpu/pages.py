"""What the heap of pages holds, beside the driver."""

from card import peaks_by_pid
from process import Process, require

KIB_IN_MIB = 1024
# Room in MiB, smallest and largest block in KiB, and streams. None means plain calls.
MIXES = [
    (2048, 128, KIB_IN_MIB, 2),
    (2048, 128, KIB_IN_MIB, 32),
    (2048, 4, 16 * KIB_IN_MIB, 8),
    (8192, 4 * KIB_IN_MIB, 256 * KIB_IN_MIB, 1),
    (8192, 4 * KIB_IN_MIB, 256 * KIB_IN_MIB, 32),
    (8192, KIB_IN_MIB, 128 * KIB_IN_MIB, None),
]


def shares(program, library, mixes, settings=None):
    words = [str(number or 0) for mix in mixes for number in mix]
    process = Process([program, *words], library, settings)
    reached = [process.next_result() for _ in mixes]
    process.finish()
    return reached


def fill(program, library):
    bare, pooled = shares(program, None, MIXES), shares(program, library, MIXES)
    (paged,) = shares(program, library, MIXES[-1:], {"CUDAPOOL_BACKING": "pages"})
    short = []
    for mix, driver, pool in zip(MIXES, bare, pooled, strict=True):
        _, smallest, _, streams = mix
        print(f"  bare {driver:.1%}, pooled {pool:.1%}: {mix}")
        least = driver - (0.02 if streams else 0.04)
        if pool < max(least, 0.9 if smallest >= KIB_IN_MIB and streams else 0):
            short.append(mix)
    require(not short, f"the pool failed too early in {short}")
    return f"as full as the driver; plain blocks in pages reach {paged:.1%}"


def churn(program, library):
    """On 8 GiB, and with blocks of two ranges of size. Each time is the least of three."""
    percents = [50, 60, 70, 74, 77, 80, 83, 86, 89, 92]
    slow = []
    for sizes in (("4", "256"), ("1", "32")):
        times = []
        for own_library in (None, library):
            words = [str(percent) for percent in percents for _ in range(3)]
            process = Process([program, "8192", *sizes, "8000", *words], own_library)
            turns = [[process.next_result() for _ in range(3)] for _ in percents]
            times.append([None if None in three else min(three) for three in turns])
            process.finish()
        for percent, bare, pooled in zip(percents, *times, strict=True):
            print(f"  bare {bare} s, pooled {pooled} s: {percent}% full, {'-'.join(sizes)} MiB")
            if bare is not None and (pooled is None or pooled > 1.2 * bare):
                slow.append((percent, sizes))
    require(not slow, f"the pool failed or took over 1.2 times as long at {slow}")
    return "at most 1.2 times the driver's time, wherever the driver has room"


def async_backend(command, library):
    def peak(own_library):
        settings = {"PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"}
        peaks_by_pid().clear()
        process = Process(command, own_library, settings)
        process.next_result()
        for _ in range(5):
            process.send_line()
            process.next_result()
        process.finish()
        return max(peaks_by_pid().values()) >> 20

    bare, pooled = peak(None), peak(library)
    require(pooled <= 1.03 * bare, f"{pooled} MiB against {bare}")
    return f"{pooled} MiB by NVML, and {bare} bare"
