"""usage: scenes.py pool|probe held|released SCENE...

Allocates from many kinds of place. It writes to expected.json what the interpreter itself says of
each stack, and to probed.json what the probe says.
"""

import asyncio
import atexit
import contextlib
import ctypes
import gc
import json
import marshal
import os
import sys
import threading
import time

BUILD = os.environ["BUILD_ROOT"]
PROBING = sys.argv[1] == "probe"
load = {"held": ctypes.PyDLL, "released": ctypes.CDLL}[sys.argv[2]]
if PROBING:
    probe = load(f"{BUILD}/test/python/libprobe.so")
    probe.probe_frames.restype = ctypes.c_char_p
    probe.probe_is_ending.restype = ctypes.c_bool
    probe.probe_nanoseconds.restype = ctypes.c_double
    malloc = probe.probe_site
else:
    malloc = load("libcudart.so.13").cudaMalloc
blocks = []


def block():
    """The arguments of one call of malloc, which is made on the caller's line."""
    frame, stack = sys._getframe(1), []
    while frame:
        stack.append((frame.f_code.co_name, frame.f_code.co_filename, frame.f_lineno))
        frame = frame.f_back
    answer = ctypes.c_void_p()
    blocks.append((answer, stack))
    return ctypes.byref(answer), ctypes.c_size_t(1024)


def run(source, file):
    names = {"malloc": malloc, "block": block}
    exec(compile(source, file, "exec"), names)
    return names


def plain():
    class Buffer:
        def __init__(self):
            malloc(*block())

        @property
        def more(self):
            return malloc(*block())

    # Often enough for the interpreter to specialise the calls.
    for _ in range(200):
        assert Buffer().more is not None
    sorted([malloc(*block()) for _ in range(2)], key=lambda _: malloc(*block()))


def threads():
    together = threading.Barrier(3)

    def work():
        together.wait()
        for _ in range(100):
            malloc(*block())

    targets = (work, lambda: work(), lambda: [work()])
    crew = [threading.Thread(target=target) for target in targets]
    for thread in crew:
        thread.start()
    for thread in crew:
        thread.join()


def generators():
    def inner():
        try:
            yield malloc(*block())
        finally:
            malloc(*block())

    def outer():
        yield from inner()

    @contextlib.contextmanager
    def scope():
        yield malloc(*block())

    with scope():
        list(outer())
    left = outer()
    next(left)
    left.close()


def coroutines():
    async def step():
        await asyncio.sleep(0)
        malloc(*block())

    async def serve():
        await step()
        await asyncio.gather(step(), step())

    asyncio.run(serve())


def cells():
    addresses = set()
    for number in range(10, 40):
        # Code that differs from the last only in its file, its line or its name.
        for file, gap, name in ((number, 1, 0), (0, number, 0), (0, 1, number)):
            source = f"def f{name}():{chr(10) * gap} malloc(*block())\nf{name}()"
            code = compile(source, f"<cell {file}>", "exec")
            if number % 2:
                code = marshal.loads(marshal.dumps(code))
            addresses.add(id(code.co_consts[0]))
            names = {"malloc": malloc, "block": block}
            exec(code, names)
            names.clear()
            del code
            # In a free-threaded build only the collector frees code.
            if "t" in sys.abiflags:
                gc.collect()
    assert len(addresses) < 60, "few addresses were used again"


def names():
    class Text(str):
        pass

    for name in ("größe", "размер", "大小", "𠮷x"):
        run(f"def {name}():\n    malloc(*block())\n{name}()", f"/src/{name}/{name}.py")
    run("def cudaMalloc():\n    malloc(*block())\ncudaMalloc()", "/src/wrapper.py")
    code = compile("malloc(*block())", "", "exec")
    exec(code.replace(co_filename=Text("/src/é.py"), co_name=Text("not_compact")))


def long_code():
    lines = ["def f():", " for _ in range(2):"]
    for gap in (0, 1, 2, 3, 31, 32, 127, 128, 300, 5000):
        lines += [""] * gap + ["  x = " + "+".join(["_"] * (gap % 200 + 1))]
        lines += ["  (malloc(*block()), max(", *[""] * gap, "  0, 1), malloc(*block()))"]
    run("\n".join([*lines, "f()"]), "/src/long.py")


def recursion():
    def descend(depth):
        return descend(depth - 1) if depth else malloc(*block())

    sys.setrecursionlimit(100_000)
    descend(5000 if sys.version_info < (3, 11) else 50_000)


def model():
    """Hundreds of a framework's frames lie between the user's."""
    source = "def call(depth, f):\n    return call(depth - 1, f) if depth else f()"
    call = run(source, "/v/lib/python3/site-packages/torch/nn/modules/module.py")["call"]

    def forward(layers):
        return call(60, lambda: forward(layers - 1)) if layers else malloc(*block())

    forward(5)


def fork():
    if os.fork() != 0:
        os._exit(os.waitstatus_to_exitcode(os.wait()[1]))
    malloc(*block())


def off():
    probe.probe_turn_off()


def seen_before():
    site = ctypes.c_uint()
    locks = [malloc(ctypes.byref(site)) for _ in range(3)]
    assert locks[0] > 0 and locks[2] == 0, locks


def no_frames():
    """A thread that Python doesn't know."""
    libc, thread, site = ctypes.CDLL(None), ctypes.c_ulong(), ctypes.c_uint(7)
    assert libc.pthread_create(ctypes.byref(thread), None, malloc, ctypes.byref(site)) == 0
    libc.pthread_join(thread, None)
    assert site.value == 0


class Late:
    def __init__(self):
        self.malloc, self.answer, self.write = malloc, ctypes.c_void_p(), os.write
        self.arguments = ctypes.byref(self.answer), ctypes.c_size_t(1 << 20)
        self.is_ending = probe.probe_is_ending if PROBING else bool

    def __del__(self):
        self.malloc(*self.arguments)
        self.write(1, b"%d %d\n" % (self.is_ending(), self.answer.value is not None))


def ending():
    atexit.register(Late)
    sys.late = Late()


def daemons():
    """Threads that are still reading their frames as the interpreter ends."""

    def spin(depth):
        return spin(depth - 1) if depth else probe.probe_nanoseconds(ctypes.c_long(1 << 60))

    for _ in range(4):
        threading.Thread(target=spin, args=(500,), daemon=True).start()
    time.sleep(0.03)


def timing():
    def at_depth(depth):
        if depth > 1:
            return at_depth(depth - 1)
        return min(map(probe.probe_nanoseconds, [ctypes.c_long(10_000)] * 50))

    print(*(f"{depth} frames: {at_depth(depth - 4):.0f} ns" for depth in (10, 30, 100)), sep=", ")


for scene in sys.argv[3:]:
    globals()[scene]()
if blocks:
    with open("expected.json", "w") as file:
        json.dump([stack[:1000] for _, stack in blocks], file)
if blocks and PROBING:
    with open("probed.json", "w") as file:
        json.dump([probe.probe_frames(answer.value or 0).decode() for answer, _ in blocks], file)
