// Calls that begin a capture and are newer than the table. A capture that began unseen would get
// pool memory in place of allocation nodes.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace cudapool {

// CUDA's names for such calls all start alike, and their first parameter is the stream.
bool names_a_capture_call(std::string_view name) noexcept;

// One thread at a time.
class NewerCalls {
 public:
  // The name of one that a loaded module is linked to, which no lookup would show. Empty if there
  // is none, or one has been named before.
  std::string newly_linked_capture_call();

 private:
  std::uint64_t modules_loaded_ = 0;
  bool found_ = false;
};

}  // namespace cudapool
