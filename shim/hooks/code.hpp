// The calls at which the driver may load code, or make room for a kernel's stack and heap.
#pragma once

#include <string_view>

#include "shim/driver/first_uses.hpp"
#include "shim/serve/counting.hpp"

namespace cudapool {

template <typename Type, typename... Types>
inline constexpr bool is_among = (std::is_same_v<Type, Types> || ...);

// What a call's arguments say of code.
struct CodeUse {
  const void* handle = nullptr;      // of a kernel, a module or a library
  std::string_view name;             // of a kernel or a variable in it
  const void* const* out = nullptr;  // where the call puts a handle of the same library

  template <typename Argument>
  void read([[maybe_unused]] Argument argument) noexcept {
    if constexpr (is_among<Argument, CUfunction, CUkernel, CUmodule, CUlibrary>) {
      handle = argument;
    } else if constexpr (is_among<Argument, CUfunction*, CUkernel*, CUmodule*>) {
      out = reinterpret_cast<const void* const*>(argument);
    } else if constexpr (std::is_same_v<Argument, const char*>) {
      if (argument != nullptr) name = argument;
    } else if constexpr (requires { argument->func; }) {
      if (argument != nullptr) handle = argument->func;
    }
  }
};

CUresult use_code_first(const CodeUse& use, std::uint64_t key, const DriverCall& call) noexcept;

// `how` is the same for calls that load the same code.
template <auto entry, typename... Arguments>
[[gnu::always_inline]] inline CUresult use_code(std::uint64_t how,
                                                Arguments... arguments) noexcept {
  CodeUse use;
  (use.read(arguments), ...);
  if (!use.name.empty()) how += std::hash<std::string_view>{}(use.name);
  const std::uint64_t key = first_uses.key(use.handle, how);
  const auto call = [&] { return retrying<entry>(arguments...); };
  return first_uses.was_seen(key) ? call() : use_code_first(use, key, std::cref(call));
}

// The hook for any such call but a launch.
template <auto entry, typename... Arguments>
CUresult loading(Arguments... arguments) noexcept {
  return use_code<entry>(reinterpret_cast<std::uintptr_t>(&(driver_entries.*entry)), arguments...);
}

CUresult ctx_set_limit(CUlimit limit, std::size_t value) noexcept;

}  // namespace cudapool
