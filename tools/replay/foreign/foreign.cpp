#include "tools/replay/foreign/foreign.hpp"

#include <ios>
#include <sstream>
#include <stdexcept>

#include "tools/replay/foreign/pickle.hpp"

namespace cudapool {

std::unique_ptr<TraceReader> open_foreign_trace(std::unique_ptr<std::streambuf> input) {
  const std::streamoff end = input->pubseekoff(0, std::ios::end, std::ios::in);
  if (end > 0) input->pubseekpos(0, std::ios::in);
  const Bytes size = end > 0 ? static_cast<Bytes>(end) : 0;

  const int first = input->sgetc();
  if (first == std::char_traits<char>::eof()) throw std::runtime_error("the file is empty");
  if (first == static_cast<int>(PickleOpcode::protocol)) return open_torch_snapshot(*input, size);
  return open_rmm_log(std::move(input), size);
}

bool starts_like_foreign_trace(std::string_view start) try {
  return starts_like_snapshot(start) ||
         open_rmm_log(std::make_unique<std::stringbuf>(std::string{start}), 0) != nullptr;
} catch (const std::runtime_error&) {
  return false;
}

}  // namespace cudapool
