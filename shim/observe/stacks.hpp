// Call stacks, each kept once under a small id.
#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <span>

#include "report/diagnosis/frameworks.hpp"
#include "report/diagnosis/leaks.hpp"
#include "shim/observe/symbols.hpp"

namespace cudapool {

// Any thread may call it, with no lock of the allocator held. Members throw std::bad_alloc.
class CallStacks {
 public:
  explicit CallStacks(std::vector<std::string> suppressions);

  // The calling thread's stack, from the frame that called CUDA. Ids count up from 1.
  SiteId capture();
  // Slow the first time that a module is met. What it returns stays valid for good.
  const SiteDescription& describe(SiteId site);
  // Its native frames, with no names or lines. Quick.
  std::vector<Frame> modules_of(SiteId site);
  DescribeSite describer() {
    return [this](SiteId site) -> const SiteDescription& { return describe(site); };
  }

 private:
  // An address that stays meaningful after its module is unloaded.
  struct Call {
    const ModuleFile* module = nullptr;
    std::uint64_t offset = 0;

    auto operator<=>(const Call&) const = default;
  };
  using Stack = std::vector<Call>;

  struct Mapping {
    std::uintptr_t begin = 0;
    std::uintptr_t end = 0;
    std::uintptr_t bias = 0;
    std::string name;
    bool is_system = false;
    bool is_vendors = false;
    const ModuleFile* file = nullptr;  // looked up when a stack first passes through it
  };
  struct Layout {
    std::uint64_t changes = 0;
    std::vector<Mapping> mappings;  // by address
  };

  static Layout read_layout();
  Mapping* mapping_of(std::uintptr_t address);
  const ModuleFile& file_of(Mapping& mapping);
  Stack stack_of(std::span<const std::uintptr_t> addresses, std::size_t& callers);
  SiteId intern(const Stack& stack);

  const std::vector<std::string> suppressions_;
  const FrameworkCaches caches_;

  std::mutex mutex_;
  Layout layout_;
  std::deque<ModuleFile> files_;
  std::map<Stack, SiteId> ids_;
  std::vector<const Stack*> stacks_;  // by id, less one

  // Taken before the other. Reading symbols is slow, and must not hold up an allocation.
  std::mutex symbols_mutex_;
  Symbols symbols_;
  std::map<SiteId, SiteDescription> descriptions_;
};

}  // namespace cudapool
