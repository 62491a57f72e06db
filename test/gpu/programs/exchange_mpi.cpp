// The exchange through a CUDA-aware MPI, on two ranks.
#include <mpi.h>

#include "exchange.hpp"

namespace {

struct MpiLink {
  static void send(void* buffer, size_t bytes) {
    MUST(MPI_Send(buffer, static_cast<int>(bytes), MPI_BYTE, 1, 0, MPI_COMM_WORLD));
  }
  static void receive(void* buffer, size_t bytes) {
    MUST(MPI_Recv(buffer, static_cast<int>(bytes), MPI_BYTE, 0, 0, MPI_COMM_WORLD,
                  MPI_STATUS_IGNORE));
  }
};

}  // namespace

int main(int count, char** words) {
  MUST(cudaFree(nullptr));
  MUST(MPI_Init(&count, &words));
  int rank = 0;
  MUST(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
  MpiLink link;
  Exchange{link, rank == 0}.run();
  MUST(MPI_Finalize());
}
