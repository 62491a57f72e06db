// Checks that only the test builds under a sanitizer make, since some walk a whole structure.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <source_location>

namespace cudapool {

#ifdef CUDAPOOL_CHECKS_INVARIANTS
inline constexpr bool checks_invariants = true;
#else
inline constexpr bool checks_invariants = false;
#endif

template <typename Holds>
void assert_invariant(const Holds& holds,
                      std::source_location where = std::source_location::current()) {
  if (!checks_invariants || holds()) return;
  std::fprintf(stderr, "cudapool: broken invariant at %s:%u\n", where.file_name(), where.line());
  std::abort();
}

}  // namespace cudapool
