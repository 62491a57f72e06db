"""Small traces in the formats of other tools."""

import pickle

RMM_HEADER = "Thread,Time,Action,Pointer,Size,Stream\n"
MIB = 1 << 20
BASE = 0x7F00_0000_0000


def rmm_row(microseconds, action, address, size):
    seconds, fraction = divmod(microseconds, 1_000_000)
    return (
        f"7,10:{seconds // 60:02}:{seconds % 60:02}.{fraction:06},{action},{address:#x},{size},0\n"
    )


def frames(*names):
    """A stack, innermost first."""
    return [{"name": name, "filename": "job.py", "line": 10 + n} for n, name in enumerate(names)]


class Snapshot:
    """Builds what torch.cuda.memory._dump_snapshot writes, a millisecond between entries."""

    def __init__(self, gpus=1):
        self.data = {"segments": [], "device_traces": [[] for _ in range(gpus)], "ratio": 0.5}
        self.time_us = 1_700_000_000_000_000
        self.address = BASE

    def add(self, action, gpu=0, **fields):
        self.time_us += 1000
        entry = {"action": action, "stream": 0, "time_us": self.time_us, "pool_id": (0, 0)}
        self.data["device_traces"][gpu].append(entry | fields)

    def allocate(self, size, *stack, gpu=0):
        self.address += size + MIB
        block = {"addr": self.address, "size": size, "frames": frames(*stack), "gpu": gpu}
        self.add("alloc", **block)
        return block

    def free(self, block):
        self.add("free_requested", **block)
        self.add("free_completed", **block)

    def dumps(self, protocol=4):
        return pickle.dumps(self.data, protocol)


def leaking_snapshot(leaker="make_plan"):
    """Keeps 64 MiB of weights, and in each of 40 rounds borrows 32 MiB and leaks 4 MiB."""
    snapshot = Snapshot()
    snapshot.allocate(64 * MIB, "load_weights", "main")
    for _ in range(40):
        scratch = snapshot.allocate(32 * MIB, "scratch", "process", "main")
        snapshot.allocate(4 * MIB, leaker, "process", "main")
        snapshot.free(scratch)
    return snapshot
