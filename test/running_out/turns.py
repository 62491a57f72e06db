"""Under mpirun: each rank in turn uses most of the card, and the others wait at a barrier."""

import ctypes
import os

import gpu

mpi = ctypes.CDLL("libmpi.so.40", ctypes.RTLD_GLOBAL)
world = ctypes.byref(ctypes.c_char.in_dll(mpi, "ompi_mpi_comm_world"))
mpi.MPI_Init(None, None)
for turn in range(20):
    if turn % 4 == int(os.environ["OMPI_COMM_WORLD_RANK"]):
        assert gpu.use(800, "async" if turn % 3 == 0 else "plain")
    mpi.MPI_Barrier(world)
mpi.MPI_Finalize()
