#include "test/sim/driver/calls.hpp"

#include <cinttypes>
#include <cstdio>

#include "test/sim/cudasim.h"
#include "test/sim/driver/machine.hpp"

namespace cudapool::sim {

CUresult Calls::admit(const char* symbol, int driver_version) {
  const auto [entry, first] = records_.try_emplace(symbol);
  Record& record = entry->second;
  // The runtime can only start through cuGetProcAddress_v2, so no driver version refuses that.
  if (first && base_name(symbol) != "cuGetProcAddress") record.version = version_of(symbol);
  ++record.count;
  if (countdown_ != 0 && (target_.empty() || target_ == base_name(symbol)) && --countdown_ == 0) {
    struck_ = symbol;
    return code_;
  }
  return record.version > driver_version ? CUDA_ERROR_NOT_SUPPORTED : CUDA_SUCCESS;
}

std::uint64_t Calls::count(const char* name) const {
  std::uint64_t total = 0;
  for (const auto& [symbol, record] : records_) {
    if (name == nullptr || base_name(symbol) == base_name(name)) total += record.count;
  }
  return total;
}

void Calls::arm(const char* name, std::uint64_t nth, CUresult code) {
  target_ = name == nullptr ? "" : base_name(name);
  countdown_ = nth;
  code_ = code;
  if (nth != 0) struck_ = nullptr;
}

void Calls::write(const std::string& path) const {
  std::map<std::string, std::uint64_t> totals;
  for (const auto& [symbol, record] : records_) {
    totals[std::string(base_name(symbol))] += record.count;
  }
  std::FILE* file = std::fopen(path.c_str(), "we");
  if (file == nullptr) return std::perror("cudasim: cannot write CUDASIM_COUNTS");
  for (const auto& [name, total] : totals) {
    std::fprintf(file, "%s %" PRIu64 "\n", name.c_str(), total);
  }
  std::fclose(file);
}

extern "C" {

uint64_t cudasim_calls(const char* name) {
  const std::lock_guard held(machine().lock);
  return machine().calls.count(name);
}

void cudasim_reset_calls() {
  const std::lock_guard held(machine().lock);
  machine().calls.reset();
}

void cudasim_fail(const char* name, uint64_t nth, int code) {
  const std::lock_guard held(machine().lock);
  machine().calls.arm(name, nth, static_cast<CUresult>(code));
}

const char* cudasim_failed_call() {
  const std::lock_guard held(machine().lock);
  return machine().calls.struck();
}

uint64_t cudasim_used_bytes(int device) {
  const std::lock_guard held(machine().lock);
  const auto& devices = machine().devices;
  return static_cast<std::size_t>(device) < devices.size() ? devices[device].memory.used_bytes()
                                                           : 0;
}

uint64_t cudasim_peak_bytes(int device) {
  const std::lock_guard held(machine().lock);
  const auto& devices = machine().devices;
  return static_cast<std::size_t>(device) < devices.size() ? devices[device].memory.peak_bytes()
                                                           : 0;
}

uint64_t cudasim_pinned_bytes() {
  const std::lock_guard held(machine().lock);
  return machine().pinned.budget().used_bytes();
}

uint64_t cudasim_allocations() {
  const std::lock_guard held(machine().lock);
  return machine().allocations.size();
}

}  // extern "C"
}  // namespace cudapool::sim
