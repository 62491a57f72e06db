#include "shim/observe/stacks.hpp"

#include <link.h>
#include <unistd.h>
#include <unwind.h>

#include <algorithm>

#include "report/diagnosis/folding.hpp"
#include "shim/platform/descriptor.hpp"

namespace cudapool {
namespace {

// Thrust, unoptimised, puts some twenty frames between a program and the runtime.
constexpr std::size_t usual_frames = 56;
// A stack is followed further if that doesn't get well clear of the library that called CUDA.
constexpr std::size_t least_callers = 8;
constexpr std::size_t most_unwound_frames = 2048;
constexpr std::size_t most_library_frames = 32;
// Recursion can make stacks without end.
constexpr std::size_t most_stacks = 50'000;

struct Unwound {
  std::array<std::uintptr_t, most_unwound_frames> addresses;
  std::size_t count = 0;
  std::size_t limit = usual_frames;
};

_Unwind_Reason_Code take_frame(_Unwind_Context* context, void* data) {
  auto& unwound = *static_cast<Unwound*>(data);
  int interrupted = 0;
  const std::uintptr_t address = _Unwind_GetIPInfo(context, &interrupted);
  if (address == 0) return _URC_END_OF_STACK;
  // A return address may belong to the next line, and the byte before it belongs to the call.
  unwound.addresses[unwound.count++] = interrupted != 0 ? address : address - 1;
  return unwound.count < unwound.limit ? _URC_NO_REASON : _URC_END_OF_STACK;
}

std::uint64_t loads_and_unloads() {
  std::uint64_t changes = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* module, std::size_t, void* data) {
        *static_cast<std::uint64_t*>(data) = module->dlpi_adds + module->dlpi_subs;
        return 1;
      },
      &changes);
  return changes;
}

}  // namespace

CallStacks::CallStacks(std::vector<std::string> suppressions)
    : suppressions_{std::move(suppressions)}, caches_{environ} {}

CallStacks::Layout CallStacks::read_layout() {
  Layout layout;
  const auto add = [](dl_phdr_info* module, std::size_t, void* data) {
    auto& own = *static_cast<Layout*>(data);
    own.changes = module->dlpi_adds + module->dlpi_subs;
    const char* name = module->dlpi_name != nullptr ? module->dlpi_name : "";
    try {
      for (const auto& segment : std::span{module->dlpi_phdr, module->dlpi_phnum}) {
        if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
        const std::uintptr_t begin = module->dlpi_addr + segment.p_vaddr;
        own.mappings.push_back({begin, begin + segment.p_memsz, module->dlpi_addr, name,
                                is_system_module(name), is_vendor_module(name)});
      }
    } catch (const std::bad_alloc&) {
      return 1;
    }
    return 0;
  };
  if (dl_iterate_phdr(add, &layout) != 0) throw std::bad_alloc{};
  std::sort(layout.mappings.begin(), layout.mappings.end(),
            [](const Mapping& a, const Mapping& b) { return a.begin < b.begin; });
  return layout;
}

CallStacks::Mapping* CallStacks::mapping_of(std::uintptr_t address) {
  const auto found =
      std::partition_point(layout_.mappings.begin(), layout_.mappings.end(),
                           [&](const Mapping& mapping) { return mapping.end <= address; });
  return found != layout_.mappings.end() && found->begin <= address ? &*found : nullptr;
}

const ModuleFile& CallStacks::file_of(Mapping& mapping) {
  if (mapping.file != nullptr) return *mapping.file;
  ModuleFile file = ModuleFile::named(mapping.name);
  const auto known = std::find(files_.begin(), files_.end(), file);
  mapping.file = known != files_.end() ? &*known : &files_.emplace_back(std::move(file));
  return *mapping.file;
}

SiteId CallStacks::capture() {
  Unwound unwound;
  _Unwind_Backtrace(take_frame, &unwound);
  // The loader's lock is never taken under ours: a library's constructor may allocate.
  const std::uint64_t changes = loads_and_unloads();
  std::unique_lock guard{mutex_};
  if (layout_.changes < changes) {
    guard.unlock();
    Layout layout = read_layout();
    guard.lock();
    if (layout_.changes < layout.changes) layout_ = std::move(layout);
  }
  std::size_t callers = 0;
  const Stack stack = stack_of({unwound.addresses.data(), unwound.count}, callers);
  if (unwound.count < unwound.limit || callers >= least_callers) return intern(stack);
  guard.unlock();
  unwound.count = 0;
  unwound.limit = most_unwound_frames;
  _Unwind_Backtrace(take_frame, &unwound);
  guard.lock();
  return intern(stack_of({unwound.addresses.data(), unwound.count}, callers));
}

// A call that misses the cache passes through this library twice, with the runtime in between.
// Neither is kept, so that a hit and a miss have the same site.
// `callers` counts the frames that are the program's, or lie beyond the library that called CUDA.
CallStacks::Stack CallStacks::stack_of(std::span<const std::uintptr_t> addresses,
                                       std::size_t& callers) {
  const Mapping* own = mapping_of(reinterpret_cast<std::uintptr_t>(&take_frame));
  Stack stack;
  stack.reserve(usual_frames);
  callers = 0;
  for (const std::uintptr_t address : addresses) {
    Mapping* mapping = mapping_of(address);
    if (mapping == own) {
      stack.clear();
      callers = 0;
    } else if (mapping != nullptr && !mapping->is_system && callers < usual_frames) {
      const ModuleFile& file = file_of(*mapping);
      const bool is_in_library =
          callers == 0 && !file.is_program &&
          (stack.empty() || mapping->is_vendors || &file == stack.back().module);
      // The library's last frame is its entry point.
      if (is_in_library && stack.size() == most_library_frames) stack.pop_back();
      if (!is_in_library) ++callers;
      stack.push_back({&file, address - mapping->bias});
    }
  }
  return stack;
}

SiteId CallStacks::intern(const Stack& stack) {
  if (const auto known = ids_.find(stack); known != ids_.end()) return known->second;
  if (stack.empty() || stacks_.size() == most_stacks) return SiteId::none;
  if (stacks_.size() == stacks_.capacity()) stacks_.reserve(2 * stacks_.size() + 1);
  const auto site = static_cast<SiteId>(stacks_.size() + 1);
  stacks_.push_back(&ids_.emplace(stack, site).first->first);
  return site;
}

std::vector<Frame> CallStacks::modules_of(SiteId site) {
  const std::lock_guard guard{mutex_};
  std::vector<Frame> frames;
  for (const Call& call : *stacks_[static_cast<std::size_t>(site) - 1]) {
    frames.push_back({"", "", 0, call.module->path, call.offset});
  }
  return frames;
}

const SiteDescription& CallStacks::describe(SiteId site) {
  const std::lock_guard symbols_guard{symbols_mutex_};
  if (const auto known = descriptions_.find(site); known != descriptions_.end()) {
    return known->second;
  }
  Stack stack;
  bool numba_is_loaded = false;
  if (site != SiteId::none) {
    const std::lock_guard guard{mutex_};
    stack = *stacks_[static_cast<std::size_t>(site) - 1];
    numba_is_loaded = std::any_of(
        layout_.mappings.begin(), layout_.mappings.end(),
        [](const Mapping& mapping) { return mapping.name.find("/numba/") != std::string::npos; });
  }

  std::vector<Frame> frames;
  for (const Call& call : stack) frames.push_back({"", "", 0, call.module->path, call.offset});
  SiteDescription description;
  description.framework = caches_.owner_of(frames, numba_is_loaded);
  // A framework's symbols are many, and would say nothing about its user's code.
  if (description.framework.empty()) {
    const QuietWrites no_cancellation;
    frames.clear();
    for (const Call& call : stack) {
      const std::vector<Frame>& inlined = symbols_.frames_at(*call.module, call.offset);
      frames.insert(frames.end(), inlined.begin(), inlined.end());
    }
  }
  description.suppressed = is_suppressed(frames, suppressions_);
  description.frames = folded(frames);
  return descriptions_.emplace(site, std::move(description)).first->second;
}

}  // namespace cudapool
