// usage: host LIBPYTHON local|global SCRIPT...
// Loads, starts, ends and unloads an interpreter for each script, which can call sys.allocate(MiB).
// It allocates between those steps too, and prints what the probe sees at each allocation.
#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include <cstdio>
#include <future>
#include <string_view>
#include <thread>

#include "test/python/probe.hpp"

namespace {

void* interpreter = nullptr;

template <typename Result = void, typename... Arguments>
Result call(const char* name, Arguments... arguments) {
  return reinterpret_cast<Result (*)(Arguments...)>(dlsym(interpreter, name))(arguments...);
}

void allocate(const char* when, long mib) {
  void* block = nullptr;
  cudaMalloc(&block, mib << 20);  // site: host
  unsigned site = 0;
  probe_site(&site);
  std::printf("%s%s\n%s", when, probe_is_ending() ? ", ending" : "", probe_frames(site));
}

std::promise<void> borrower_waits;
std::promise<void> lender_is_done;

// With 0 it waits for the thread that lent its state.
void* allocate_for_python(void* /*self*/, void* mib) {
  if (call<long>("PyLong_AsLong", mib) == 0) {
    borrower_waits.set_value();
    lender_is_done.get_future().wait();
    return call<void*>("PyLong_FromLong", 0L);
  }
  allocate("running", call<long>("PyLong_AsLong", mib));  // site: method
  return call<void*>("PyLong_FromLong", 0L);
}

struct Method {
  const char* name = "allocate";
  void* (*function)(void*, void*) = allocate_for_python;
  int flags = 8;  // one argument
  const char* help = nullptr;
} method;

// Allocates while another thread runs Python with this one's state.
void lend_state() {
  void* state = call<void*>("PyEval_SaveThread");
  std::thread borrower{[&] {
    call("PyEval_RestoreThread", state);
    call<int>("PyRun_SimpleString", "sys.allocate(0)");
    call<void*>("PyEval_SaveThread");
  }};
  borrower_waits.get_future().wait();
  void* block = nullptr;
  cudaMalloc(&block, 1 << 20);
  lender_is_done.set_value();
  borrower.join();
  call("PyEval_RestoreThread", state);
}

}  // namespace

int main(int count, char** words) {
  const int scope = std::string_view{words[2]} == "local" ? RTLD_LOCAL : RTLD_GLOBAL;
  allocate("alone", 1);
  for (int script = 3; script < count; ++script) {
    interpreter = dlopen(words[1], RTLD_NOW | scope);
    if (interpreter == nullptr) return 1;
    allocate("loaded", 1);
    call("Py_Initialize");
    allocate("started", 1);
    call("PySys_SetObject", "allocate",
         call<void*>("PyCFunction_NewEx", &method, nullptr, nullptr));
    const auto run = reinterpret_cast<int (*)(char*)>(dlsym(interpreter, "PyRun_SimpleString"));
    if (run(words[script]) != 0) return 2;  // site: run
    if (script == 3) lend_state();
    call("Py_Finalize");
    allocate("ended", 1);
    dlclose(interpreter);
    allocate("unloaded", 1);
  }
}
