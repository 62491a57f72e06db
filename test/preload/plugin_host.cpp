// Links nothing of CUDA. Loads each plugin privately, as Python does, and exercises them in turn.
#include <dlfcn.h>

#include <cstdio>

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) {
    void* plugin = dlopen(argv[i], RTLD_NOW | RTLD_LOCAL);
    void* exercise = plugin != nullptr ? dlsym(plugin, "exercise") : nullptr;
    if (exercise == nullptr) {
      std::puts(dlerror());
      return 1;
    }
    if (const int step = reinterpret_cast<int (*)()>(exercise)(); step != 0) {
      std::printf("%s failed at step %d\n", argv[i], step);
      return 1;
    }
  }
}
