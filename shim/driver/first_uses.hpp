// Which kernels, modules and graphs have been used in which context. The driver loads code at its
// first use, so only that one is worth measuring. It needs no start, and takes no lock.
#pragma once

#include <array>
#include <atomic>
#include <bit>

#include "allocator/base/hash_slot.hpp"
#include "shim/driver/scopes.hpp"

namespace cudapool {

class FirstUses {
 public:
  // Of a handle in the current context. `how` tells apart uses that may load different code.
  [[nodiscard]] std::uint64_t key(const void* handle, std::uint64_t how) const noexcept {
    const auto context = reinterpret_cast<std::uintptr_t>(current_handle());
    const std::uint64_t mixed = (context + how) * mixer + generation_.load(relaxed);
    return (std::rotl(mixed * mixer, 32) ^ reinterpret_cast<std::uintptr_t>(handle)) | never_zero;
  }

  [[nodiscard]] bool was_seen(std::uint64_t key) const noexcept {
    for (const auto& slot : sets_[hash_slot(key, set_bits)]) {
      if (slot.load(relaxed) == key) return true;
    }
    return false;
  }
  // Pushes out the oldest key of a full set, whose next use is then measured for nothing.
  void note(std::uint64_t key) noexcept {
    for (auto& slot : sets_[hash_slot(key, set_bits)]) key = slot.exchange(key, relaxed);
  }
  void forget(std::uint64_t key) noexcept {
    for (auto& slot : sets_[hash_slot(key, set_bits)]) {
      if (slot.load(relaxed) == key) slot.store(0, relaxed);
    }
  }
  // Handles may now be given out anew, or a kernel's stack may have to grow again.
  void forget_all() noexcept { generation_.fetch_add(1, relaxed); }

 private:
  static constexpr auto relaxed = std::memory_order_relaxed;
  static constexpr unsigned set_bits = 12;
  static constexpr std::uint64_t mixer = 0x9e3779b97f4a7c15;
  static constexpr std::uint64_t never_zero = std::uint64_t{1} << 63U;

  std::atomic<std::uint64_t> generation_{0};
  alignas(64) std::array<std::array<std::atomic<std::uint64_t>, 8>, 1U << set_bits> sets_{};
};

[[gnu::visibility("hidden")]] inline constinit FirstUses first_uses;

}  // namespace cudapool
