#include "shim/driver/nvml.hpp"

#include <dlfcn.h>

#include <atomic>
#include <new>

#include "shim/platform/loader.hpp"

namespace cudapool {
namespace {

constexpr int nvml_success = 0;
constexpr int nvml_insufficient_size = 7;
constexpr unsigned long long nvml_no_value = ~0ULL;

// nvmlProcessInfo_t
struct NvmlProcess {
  unsigned pid;
  unsigned long long used_bytes;
  unsigned gpu_instance;
  unsigned compute_instance;
};

using NvmlList = int (*)(void* card, unsigned* count, NvmlProcess* processes);
constinit std::atomic<NvmlList> nvml_list{nullptr};

// NVML counts its starts, so the program's own shutdown leaves this one standing. There is no lock
// around dlopen, which a library's constructor that uses CUDA could deadlock with.
void* find_nvml_card(const std::string& uuid) {
  void* library = dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_LOCAL);
  if (library == nullptr) return nullptr;
  const auto find = [&](const char* name) { return libc_dlsym()(library, name); };
  auto* start = reinterpret_cast<int (*)()>(find("nvmlInit_v2"));
  auto* by_uuid = reinterpret_cast<int (*)(const char*, void**)>(find("nvmlDeviceGetHandleByUUID"));
  void* list = find("nvmlDeviceGetComputeRunningProcesses_v2");
  if (start == nullptr || by_uuid == nullptr || list == nullptr || start() != nvml_success) {
    return nullptr;
  }
  nvml_list.store(reinterpret_cast<NvmlList>(list));
  for (const std::string& name : {uuid, "MIG" + uuid.substr(uuid.find('-'))}) {
    if (void* card = nullptr; by_uuid(name.c_str(), &card) == nvml_success) return card;
  }
  return nullptr;
}

}  // namespace

NvmlCard::NvmlCard(const std::string& uuid) noexcept {
  try {
    handle_ = find_nvml_card(uuid);
  } catch (const std::bad_alloc&) {
    handle_ = nullptr;
  }
  dlerror();
}

std::vector<CardUser> NvmlCard::users() const noexcept try {
  if (handle_ == nullptr) return {};
  constexpr unsigned spare_entries = 16;
  std::vector<NvmlProcess> processes;
  unsigned count = 0;
  int result = nvml_insufficient_size;
  for (int tries = 0; tries < 2 && result == nvml_insufficient_size; ++tries) {
    processes.resize(count += spare_entries);
    result = nvml_list.load()(handle_, &count, processes.data());
  }
  std::vector<CardUser> users;
  for (unsigned index = 0; result == nvml_success && index < count; ++index) {
    if (processes[index].used_bytes == nvml_no_value) return {};
    users.push_back({processes[index].pid, processes[index].used_bytes});
  }
  return users;
} catch (const std::bad_alloc&) {
  return {};
}

}  // namespace cudapool
