// cuGetProcAddress, the per-thread forms that it hands out, and the names of errors.
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "test/sim/driver/machine.hpp"
#include "test/sim/per_thread_form.hpp"

#define CALL(symbol, version)
#define STREAM_CALL(symbol, version, suffix, arity) \
  SIM_PER_THREAD_FORM(cudapool::sim::this_thread.entering_per_thread_form, symbol, suffix, arity)
#include "test/sim/driver_calls.inc"

namespace cudapool::sim {
namespace {

struct Export {
  std::string_view symbol;
  int version;
  void* plain;
  void* per_thread;
};

const auto& exports() {
#define CALL(symbol, version) {#symbol, version, reinterpret_cast<void*>(symbol), nullptr},
#define STREAM_CALL(symbol, version, suffix, arity) \
  {#symbol, version, reinterpret_cast<void*>(symbol), reinterpret_cast<void*>(symbol##_##suffix)},
  static const Export table[] = {
#include "test/sim/driver_calls.inc"
  };
  return table;
}

// The loader passes over a symbol whose value is 0. The table is read-only but for /proc/self/mem.
bool hide_from_loader(void* function, int own_memory) {
  Dl_info library{};
  void* symbol = nullptr;
  const ElfW(Addr) none = 0;
  if (dladdr1(function, &library, &symbol, RTLD_DL_SYMENT) == 0 || symbol == nullptr) return false;
  const CUdeviceptr value = address_of(&static_cast<ElfW(Sym)*>(symbol)->st_value);
  return pwrite(own_memory, &none, sizeof none, static_cast<off_t>(value)) > 0;
}

// An older driver lacks the newer symbols for dlsym too. The runtime needs cuGetProcAddress_v2.
[[gnu::constructor]] void hide_newer_symbols() {
  if (std::getenv("CUDASIM_DRIVER_VERSION") == nullptr) return;
  const int own_memory = open("/proc/self/mem", O_WRONLY | O_CLOEXEC);
  bool hidden = true;
  for (const Export& entry : exports()) {
    if (entry.version <= machine().settings.driver_version) continue;
    if (base_name(entry.symbol) == "cuGetProcAddress") continue;
    for (void* function : {entry.plain, entry.per_thread}) {
      if (function != nullptr) hidden = hide_from_loader(function, own_memory) && hidden;
    }
  }
  if (!hidden) std::perror("cudasim: cannot hide the newer calls from dlsym");
  close(own_memory);
}

CUdriverProcAddressQueryResult look_up(const char* name, void** function, int version,
                                       cuuint64_t flags) {
  require(name != nullptr && flags <= CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
  out(function) = nullptr;
  auto status = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
  for (const Export& entry : exports()) {
    if (base_name(entry.symbol) != name) continue;
    if (entry.version > machine().settings.driver_version) continue;
    status = CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
    if (entry.version > version) continue;
    const bool per_thread = flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    *function = per_thread && entry.per_thread != nullptr ? entry.per_thread : entry.plain;
  }
  return *function != nullptr ? CU_GET_PROC_ADDRESS_SUCCESS : status;
}

CUresult describe_error(CUresult code, const char** answer, bool by_name) {
  if (answer == nullptr) return CUDA_ERROR_INVALID_VALUE;
#define ERROR_CODE(driver, runtime, text) \
  case driver:                            \
    *answer = by_name ? #driver : (text); \
    return CUDA_SUCCESS;
  switch (code) {
#include "test/sim/error_codes.inc"
    default:
      *answer = nullptr;
      return CUDA_ERROR_INVALID_VALUE;
  }
}

}  // namespace

int version_of(std::string_view symbol) {
  for (const Export& entry : exports()) {
    if (entry.symbol == symbol) return entry.version;
  }
  return 0;
}

extern "C" {

CUresult cuGetProcAddress(const char* name, void** function, int version, cuuint64_t flags) {
  const auto find = [&] {
    look_up(name, function, version, flags);
    return *function != nullptr ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
  };
  return enter(__func__, find, Needs::nothing);
}

// This form succeeds on an unknown name, and tells by the null pointer and the status.
CUresult cuGetProcAddress_v2(const char* name, void** function, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult* status) {
  const auto find = [&] { put(status, look_up(name, function, version, flags)); };
  return enter(__func__, find, Needs::nothing);
}

CUresult cuDriverGetVersion(int* version) {
  const auto tell = [&] { out(version) = machine().settings.driver_version; };
  return enter(__func__, tell, Needs::nothing);
}

CUresult cuGetErrorName(CUresult code, const char** name) {
  return describe_error(code, name, true);
}

CUresult cuGetErrorString(CUresult code, const char** text) {
  return describe_error(code, text, false);
}

}  // extern "C"
}  // namespace cudapool::sim
