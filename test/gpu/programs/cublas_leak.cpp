// Creates cuBLAS handles and never destroys them.
#include <cublas_v2.h>

#include "must.hpp"

int main() {
  constexpr int handles = 20;
  for (int count = 0; count < handles; ++count) {
    cublasHandle_t handle = nullptr;
    MUST(cublasCreate(&handle));
  }
  std::printf("RESULT %d\n", handles);
}
