// Ways of making a tensor that are the same for the stand-in of PyTorch's cache and the real one.
#include <pthread.h>

#include <cstddef>
#include <thread>

extern "C" void* make_tensor(std::size_t bytes);

// As cuDNN's search for a plan does.
extern "C" void* make_largest_tensor(std::size_t bytes) {
  void* tensor = make_tensor(bytes);
  return tensor != nullptr ? tensor : make_largest_tensor(bytes / 2);
}

extern "C" void* make_gradient(std::size_t bytes) {
  void* tensor = nullptr;
  std::thread{[&] {
    pthread_setname_np(pthread_self(), "pt_autograd_0");
    tensor = make_tensor(bytes);
  }}.join();
  return tensor;
}
