// A second dlsym hook, of the kind that overlays and GPU sharing tools preload.
#include <dlfcn.h>

#include <cstring>
#include <initializer_list>

extern "C" void* dlsym(void* handle, const char* name) noexcept {
  static int answer = 0;
  if (std::strcmp(name, "known_only_to_the_other_hook") == 0) return &answer;
  void* next = nullptr;
  for (const char* version : {"GLIBC_2.34", "GLIBC_2.17", "GLIBC_2.2.5"}) {
    if (next == nullptr) next = dlvsym(RTLD_NEXT, "dlsym", version);
  }
  return reinterpret_cast<decltype(&dlsym)>(next)(handle, name);
}
