#include "shim/observe/stacks.hpp"

#include <unistd.h>
#include <unwind.h>

#include <algorithm>
#include <limits>

#include "profile/sites/folding.hpp"
#include "profile/sites/python_code.hpp"
#include "shim/observe/errand.hpp"
#include "shim/platform/descriptor.hpp"
#include "shim/platform/dynamic_section.hpp"

namespace cudapool {
namespace {

// Thrust, unoptimised, puts some twenty frames between a program and the runtime.
constexpr std::size_t usual_frames = 56;
// A stack is followed further if that doesn't get well clear of the library that called CUDA.
constexpr std::size_t least_callers = 8;
constexpr std::size_t most_unwound_frames = 2048;
constexpr std::size_t most_library_frames = 32;
// Recursion can make stacks without end, so past these counts a new one keeps ever fewer frames.
constexpr std::array<std::pair<std::size_t, std::size_t>, 3> frames_past_count{
    {{50'000, 12}, {56'000, 6}, {60'000, 3}}};

struct Unwound {
  std::array<CallStacks::NativeFrame, most_unwound_frames> frames;
  std::size_t count = 0;
  std::size_t limit = usual_frames;
};

_Unwind_Reason_Code take_frame(_Unwind_Context* context, void* data) {
  auto& unwound = *static_cast<Unwound*>(data);
  int interrupted = 0;
  const std::uintptr_t address = _Unwind_GetIPInfo(context, &interrupted);
  if (address == 0) return _URC_END_OF_STACK;
  // A return address may belong to the next line, and the byte before it belongs to the call.
  unwound.frames[unwound.count++] = {interrupted != 0 ? address : address - 1,
                                     _Unwind_GetCFA(context)};
  return unwound.count < unwound.limit ? _URC_NO_REASON : _URC_END_OF_STACK;
}

std::uint64_t loads_and_unloads() {
  std::uint64_t changes = 0;
  any_module([&](const dl_phdr_info& first) {
    changes = first.dlpi_adds + first.dlpi_subs;
    return true;
  });
  return changes;
}

}  // namespace

CallStacks::CallStacks(const Options& options)
    : suppressions_{options.suppress}, reads_python_{options.frameworks}, caches_{environ} {}

CallStacks::Layout CallStacks::read_layout() {
  Layout layout;
  const auto fails_to_add = [&](const dl_phdr_info& module) {
    layout.changes = module.dlpi_adds + module.dlpi_subs;
    const char* name = module.dlpi_name != nullptr ? module.dlpi_name : "";
    try {
      for (const auto& segment : std::span{module.dlpi_phdr, module.dlpi_phnum}) {
        if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
        const std::uintptr_t begin = module.dlpi_addr + segment.p_vaddr;
        layout.mappings.push_back({begin, begin + segment.p_memsz, module.dlpi_addr, name,
                                   is_system_module(name), is_vendor_module(name)});
      }
    } catch (const std::bad_alloc&) {
      return true;
    }
    return false;
  };
  if (any_module(fails_to_add)) throw std::bad_alloc{};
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
  mapping.file = &*files_.insert(ModuleFile::named(mapping.name)).first;
  mapping.is_interpreter = is_interpreter_module(mapping.file->path);
  return *mapping.file;
}

SiteId CallStacks::capture() {
  Unwound unwound;
  _Unwind_Backtrace(take_frame, &unwound);
  // The loader's lock is never taken under ours: a library's constructor may allocate.
  const std::uint64_t changes = loads_and_unloads();
  const python::Thread thread = reads_python_ ? python::this_thread() : python::Thread{};
  std::unique_lock guard{mutex_};
  if (layout_.changes < changes) {
    guard.unlock();
    Layout layout = read_layout();
    guard.lock();
    if (layout_.changes < layout.changes) layout_ = std::move(layout);
  }
  std::size_t callers = 0;
  std::vector<python::Lines::Call> python;
  if (thread.frame != nullptr &&
      !is_outside_python({unwound.frames.data(), unwound.count}, thread)) {
    python = python_lines_.stack_of(thread);
  }
  const Stack stack = stack_of({unwound.frames.data(), unwound.count}, python, callers);
  if (unwound.count < unwound.limit || callers >= least_callers) return intern(stack);
  guard.unlock();
  unwound.count = 0;
  unwound.limit = most_unwound_frames;
  _Unwind_Backtrace(take_frame, &unwound);
  guard.lock();
  return intern(stack_of({unwound.frames.data(), unwound.count}, python, callers));
}

// A program that embeds Python may lend this thread's state to another thread, whose frames come
// and go. That shows as a whole stack with nothing of the interpreter in it.
bool CallStacks::is_outside_python(std::span<const NativeFrame> frames,
                                   const python::Thread& thread) {
  if (frames.empty() || frames.size() == usual_frames) return false;
  const Mapping* outermost = mapping_of(frames.back().address);
  if (outermost == nullptr || !(outermost->is_system || outermost->name.empty())) return false;
  const Mapping* interpreter = mapping_of(reinterpret_cast<std::uintptr_t>(thread.is_ending));
  return std::none_of(frames.begin(), frames.end(), [&](const NativeFrame& frame) {
    const Mapping* mapping = mapping_of(frame.address);
    return mapping != nullptr && interpreter != nullptr && mapping->bias == interpreter->bias;
  });
}

[[gnu::hot]] SiteId CallStacks::capture_python() noexcept {
  if (!reads_python_) return SiteId::none;
  const python::Thread thread = python::this_thread();
  if (thread.frame == nullptr) return SiteId::none;
  const std::uint64_t fingerprint = python::fingerprint_of(thread);
  if (const SiteCache* sites = python_sites_.load(std::memory_order_acquire); sites != nullptr) {
    if (const auto known = sites->find(fingerprint)) return *known;
  }
  return capture_new_python(thread, fingerprint);
}

SiteId CallStacks::capture_new_python(const python::Thread& thread,
                                      std::uint64_t fingerprint) noexcept {
  SiteId site = SiteId::none;
  run_errand([&] {
    const std::lock_guard guard{mutex_};
    Stack stack;
    python::Pointer layer = nullptr;
    for (const auto& call : python_lines_.stack_of(thread)) {
      stack.push_back({nullptr, call.line});
      if (layer == nullptr && runs_a_model(python_lines_.frame_of(call.line)))
        layer = call.first_local;
    }
    site = intern(stack);
    constexpr std::size_t most_layers = 4;
    if (layer != nullptr && layers_[site].size() < most_layers) layers_[site].push_back(layer);
    if (own_python_sites_ == nullptr) {
      own_python_sites_ = std::make_unique<SiteCache>();
      python_sites_.store(own_python_sites_.get(), std::memory_order_release);
    }
    own_python_sites_->add(fingerprint, site);
  });
  return site;
}

// A call that misses the cache passes through this library twice, with the runtime in between.
// Neither is kept, so that a hit and a miss have the same site.
// `callers` counts the frames that are the program's, or lie beyond the library that called CUDA.
CallStacks::Stack CallStacks::stack_of(std::span<const NativeFrame> frames, PythonCalls python,
                                       std::size_t& callers) {
  const Mapping* own = mapping_of(reinterpret_cast<std::uintptr_t>(&take_frame));
  Stack stack;
  stack.reserve(usual_frames + python.size());
  callers = 0;
  auto next_python = python.begin();
  const auto add_python_below = [&](std::uintptr_t stack_pointer) {
    for (; next_python != python.end() && next_python->evaluator <= stack_pointer; ++next_python) {
      stack.push_back({nullptr, next_python->line});
    }
  };
  for (const auto [address, stack_pointer] : frames) {
    Mapping* mapping = mapping_of(address);
    if (mapping == own) {
      stack.clear();
      callers = 0;
      next_python = python.begin();
    } else if (mapping != nullptr && !mapping->is_system && callers < usual_frames) {
      const ModuleFile& file = file_of(*mapping);
      // Its frames change as it specialises the bytecode, which would split one line's site.
      if (mapping->is_interpreter && !python.empty()) {
        ++callers;
        continue;
      }
      add_python_below(stack_pointer);
      const bool is_in_library =
          callers == 0 && !file.is_program &&
          (stack.empty() || mapping->is_vendors || &file == stack.back().module);
      // The library's last frame is its entry point.
      if (is_in_library && stack.size() == most_library_frames) stack.pop_back();
      if (!is_in_library) ++callers;
      stack.push_back({&file, address - mapping->bias});
    }
  }
  add_python_below(std::numeric_limits<std::uintptr_t>::max());
  return stack;
}

const CallStacks::Mark* CallStacks::mark_of(const Call& call) {
  return call.module == nullptr && call.offset >= mark_bit
             ? reinterpret_cast<const Mark*>(call.offset - mark_bit)
             : nullptr;
}

Scope CallStacks::scope_of(const Stack& stack) const {
  std::size_t models = 0;
  for (const Call& call : stack) {
    if (const Mark* mark = mark_of(call); mark != nullptr) {
      if (mark->is_in_model) return Scope::model;
    } else if (call.module == nullptr) {
      models +=
          runs_a_model(python_lines_.frame_of(static_cast<std::uint32_t>(call.offset))) ? 1 : 0;
    }
  }
  if (models == 0) return Scope::outside;
  return models == 1 ? Scope::model : Scope::layer;
}

void CallStacks::shorten(Stack& stack, std::size_t most_calls) const {
  std::erase_if(stack, [&](const Call& call) {
    return call.module == nullptr && mark_of(call) == nullptr &&
           origin_of(python_lines_.frame_of(static_cast<std::uint32_t>(call.offset)).file) >
               Origin::package;
  });
  stack.resize(std::min(stack.size(), most_calls));
}

SiteId CallStacks::intern(Stack stack) {
  if (const auto known = ids_.find(stack); known != ids_.end()) return known->second;
  const Scope scope = scope_of(stack);
  for (const auto& [count, most_calls] : frames_past_count) {
    if (stacks_.size() < count) break;
    shorten(stack, most_calls);
    if (const auto known = ids_.find(stack); known != ids_.end()) return known->second;
  }
  if (stack.empty() || stacks_.size() == SiteCache::most_sites) return SiteId::none;
  if (stacks_.size() == stacks_.capacity()) stacks_.reserve(2 * stacks_.size() + 1);
  const auto site = static_cast<SiteId>(stacks_.size() + 1);
  stacks_.push_back(&ids_.emplace(stack, site).first->first);
  scopes_[stacks_.size()].store(scope, std::memory_order_relaxed);
  return site;
}

std::map<SiteId, std::vector<python::Pointer>> CallStacks::layers() {
  const std::lock_guard guard{mutex_};
  return layers_;
}

std::vector<Frame> CallStacks::modules_of(SiteId site) {
  const std::lock_guard guard{mutex_};
  std::vector<Frame> frames;
  for (const Call& call : *stacks_[static_cast<std::size_t>(site) - 1]) {
    if (call.module == nullptr) break;
    frames.push_back({"", "", 0, call.module->path, call.offset});
  }
  return frames;
}

SiteId CallStacks::marked_site(const Mark& mark, SiteId python) {
  const std::lock_guard guard{mutex_};
  Stack stack;
  if (python != SiteId::none) stack = *stacks_[static_cast<std::size_t>(python) - 1];
  stack.insert(stack.begin(), {nullptr, reinterpret_cast<std::uintptr_t>(&mark) | mark_bit});
  return intern(stack);
}

bool CallStacks::passes_through(SiteId python, std::string_view file) {
  if (python == SiteId::none) return false;
  const std::lock_guard guard{mutex_};
  return std::ranges::any_of(*stacks_[static_cast<std::size_t>(python) - 1], [&](const Call& call) {
    return python_lines_.frame_of(static_cast<std::uint32_t>(call.offset)).file.ends_with(file);
  });
}

const SiteDescription& CallStacks::describe(SiteId site) {
  const std::lock_guard symbols_guard{symbols_mutex_};
  if (const auto known = descriptions_.find(site); known != descriptions_.end()) {
    return known->second;
  }
  Stack stack;
  std::vector<Frame> frames;
  const Mark* mark = nullptr;
  if (site != SiteId::none) {
    const std::lock_guard guard{mutex_};
    stack = *stacks_[static_cast<std::size_t>(site) - 1];
    mark = mark_of(stack.front());
    if (mark != nullptr) stack.erase(stack.begin());
    for (const Call& call : stack) {
      frames.push_back(call.module != nullptr
                           ? Frame{"", "", 0, call.module->path, call.offset}
                           : python_lines_.frame_of(static_cast<std::uint32_t>(call.offset)));
    }
  }

  SiteDescription description;
  description.framework = caches_.owner_of(frames, [this](std::string_view part) {
    const std::lock_guard guard{mutex_};
    return std::ranges::any_of(layout_.mappings, [&](const Mapping& mapping) {
      return mapping.name.find(part) != std::string::npos;
    });
  });
  frames = with_symbols(stack, frames, !description.framework.empty());
  description.loads_a_model = std::ranges::any_of(frames, loads_a_model);
  description.suppressed = is_suppressed(frames, suppressions_);
  description.frames = folded(frames);
  description.role = role_of(frames);
  description.stack = with_packages(frames);
  // With native frames among the user's, or none from a package, the folded stack is the better.
  if (description.stack.size() <= description.frames.size() ||
      !std::ranges::all_of(description.frames, is_python))
    description.stack.clear();
  if (mark != nullptr) {
    const Frame marked{std::string{mark->function}, "", 0, std::string{mark->module}, 0};
    description.frames.insert(description.frames.begin(), marked);
    if (!description.stack.empty()) description.stack.insert(description.stack.begin(), marked);
    description.framework = mark->framework;
    if (mark->is_in_model && description.role != Role::activations)
      description.role = Role::gradients;
  }
  return descriptions_.emplace(site, std::move(description)).first->second;
}

// A framework's symbols are many, and would say nothing about its user's code. Those of a module
// that Python's frames hide are read only for a suppression to match.
std::vector<Frame> CallStacks::with_symbols(const Stack& stack, const std::vector<Frame>& bare,
                                            bool is_cache) {
  const bool has_python = std::any_of(bare.begin(), bare.end(), is_python);
  const auto needs_symbols = [&](const ModuleFile& module) {
    const bool is_hidden = (has_python || is_cache) && is_hidden_by_python(module.path);
    return !is_hidden || (!is_cache && !suppressions_.empty());
  };
  const QuietWrites no_cancellation;
  std::vector<Frame> frames;
  for (std::size_t index = 0; index < stack.size(); ++index) {
    const Call& call = stack[index];
    if (call.module == nullptr || !needs_symbols(*call.module)) {
      frames.push_back(bare[index]);
      continue;
    }
    const std::vector<Frame>& inlined = symbols_.frames_at(*call.module, call.offset);
    frames.insert(frames.end(), inlined.begin(), inlined.end());
  }
  return frames;
}

}  // namespace cudapool
