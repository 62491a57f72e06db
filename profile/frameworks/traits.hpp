// Frameworks that keep GPU memory in a cache of their own, which looks like a leak from below.
#pragma once

#include <string_view>

#include "profile/findings/findings.hpp"

namespace cudapool {

// The setting that turns that framework's cache off. Empty for an unknown name.
std::string_view cache_switch_of(std::string_view framework);

// False if each tensor is a call of CUDA.
bool pytorch_caches(char** environment);

class FrameworkCaches {
 public:
  // The environment tells which caches are off.
  explicit FrameworkCaches(char** environment);

  // The framework whose cache made this call, or nothing. It reads only the frames' modules.
  // Numba calls the driver from Python, so it shows only in what the process has loaded.
  [[nodiscard]] std::string_view owner_of(const std::vector<Frame>& frames,
                                          bool numba_is_loaded) const;
  [[nodiscard]] bool jax_preallocates() const { return jax_preallocates_; }

 private:
  bool pytorch_;
  bool jax_;
  bool jax_preallocates_;
  bool numba_;
};

}  // namespace cudapool
