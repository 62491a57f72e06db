// A C++ program that uses PyTorch's allocator, as one built on libtorch does.
#include <cstddef>

extern "C" void* make_tensor(std::size_t bytes);
extern "C" int free_tensor(void* tensor);

int main() {
  for (int step = 0; step < 100; ++step) {
    free_tensor(make_tensor(4 << 20));
    make_tensor(6 << 20);  // site: leak
  }
}
