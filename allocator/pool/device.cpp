#include "allocator/pool/device.hpp"

namespace cudapool {

Bytes limit_of(const Options& options, Usage usage) {
  return options.limit ? options.limit->resolve(usage.total, usage.free) : Budget::unlimited;
}

namespace {

std::optional<Bytes> cache_of(const Options& options, Usage usage) {
  if (!options.cache) return std::nullopt;
  return options.cache->resolve(std::min(usage.total, limit_of(options, usage)), usage.free);
}

}  // namespace

Device::Device(Services& services, Card& card, int ordinal, Usage usage)
    : services_{services},
      card_{card},
      ordinal_{ordinal},
      budget_{usage.total, limit_of(services.options, usage), cache_of(services.options, usage)} {
  budget_.observe(usage.free);
}

Usage Device::observe() noexcept {
  const Usage usage = card_.usage();
  if (usage.total == 0) return usage;
  budget_.observe(usage.free);
  services_.observer.observed(*this, usage.free);
  return usage;
}

void Device::observe_in_tick() noexcept {
  const std::int64_t now_ms = services_.now_ms();
  if (observed_ms_.exchange(now_ms) != now_ms) observe();
}

}  // namespace cudapool
