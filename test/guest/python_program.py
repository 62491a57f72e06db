"""Looks up symbols, probes for a driver, starts a thread and forks, as Python programs do."""

import ctypes
import os
import signal
import sys
import threading

libc = ctypes.CDLL("libc.so.6", use_errno=True)
ctypes.set_errno(42)
print(libc.abs(-7), ctypes.get_errno())

for name in ("no_such_function", "cuMemAlloc_v2", "cuGetProcAddress_v2", "cudaMalloc"):
    try:
        getattr(libc, name)
        print(name, "is in libc")
    except AttributeError as error:
        print(error)

print("threads:", len(os.listdir("/proc/self/task")))
print("descriptors:", sorted(os.listdir("/proc/self/fd")))
with open("/proc/self/status") as status:
    print([line for line in status if line.startswith(("SigBlk", "SigIgn", "SigCgt"))])

thread = threading.Thread(target=print, args=("from a thread",))
thread.start()
thread.join()

sys.stdout.flush()
child = os.fork()
if child == 0:
    os.kill(os.getpid(), signal.SIGTERM)
print("child:", os.waitpid(child, 0)[1])
sys.exit(5)
