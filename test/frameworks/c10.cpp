// Stands in for libc10.so: its profiler only adds up what it is told.
#include "test/frameworks/c10.hpp"

#include <algorithm>

namespace {

std::size_t reports = 0;
std::size_t failures = 0;
std::size_t peak = 0;

}  // namespace

void c10::reportMemoryUsageToProfiler(void*, std::int64_t, std::size_t live, std::size_t,
                                      Device device) {
  ++reports;
  if (device.type == 1) peak = std::max(peak, live);
}

void c10::reportOutOfMemoryToProfiler(std::int64_t, std::size_t, std::size_t, Device) {
  ++failures;
}

extern "C" std::size_t profiled_reports() { return reports; }
extern "C" std::size_t profiled_failures() { return failures; }
extern "C" std::size_t profiled_peak() { return peak; }
