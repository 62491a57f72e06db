#include "profile/findings/site_names.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "allocator/options/printable.hpp"
#include "profile/findings/units.hpp"

namespace cudapool {
namespace {

std::string base_name(std::string_view path) {
  return printable(path.substr(path.find_last_of("/\\") + 1), 40);
}

std::string place_of(const Frame& frame) {
  if (frame.file.empty() && frame.offset == 0) {
    return frame.module.empty() ? "?" : base_name(frame.module);
  }
  if (frame.file.empty()) return fmt::format("{}+{:#x}", base_name(frame.module), frame.offset);
  return base_name(frame.file) + (frame.line != 0 ? ":" + std::to_string(frame.line) : "");
}

std::string frame_name(const Frame& frame) {
  if (frame.function.empty()) return place_of(frame);
  const bool has_place = !frame.file.empty() || !frame.module.empty();
  return printable(bare_function(frame.function), 48) +
         (has_place ? " (" + place_of(frame) + ")" : "");
}

}  // namespace

std::string bare_function(std::string_view demangled) {
  if (demangled.find('(') == demangled.npos) return std::string{demangled};
  constexpr std::string_view unnamed = "(anonymous namespace)::";
  std::string name;
  bool after_parameters = false;
  int depth = 0;
  for (std::size_t at = 0; at < demangled.size(); ++at) {
    const std::string_view rest = demangled.substr(at);
    const char letter = rest.front();
    if (rest.starts_with(unnamed)) {
      at += unnamed.size() - 1;
    } else if (depth == 0 && name.ends_with("operator")) {
      return name.append(rest.substr(0, rest.find('(', 1)));
    } else if (letter == '<' || letter == '(') {
      ++depth;
    } else if (letter == '>' || letter == ')') {
      after_parameters = --depth == 0 && letter == ')';
    } else if (depth == 0 && letter != ' ') {
      name += letter;
    } else if (depth == 0) {
      // What follows the parameters is a qualifier, and what precedes a name is its return type.
      if (after_parameters && !name.empty() && !name.ends_with("decltype")) break;
      name.clear();
      after_parameters = false;
    }
  }
  return name.empty() ? std::string{demangled} : name;
}

// Folders differ between hosts, and offsets between builds, so each counts only for want of better.
std::string frames_key(const std::vector<Frame>& frames) {
  std::string key;
  for (const Frame& frame : frames) {
    const bool has_line = !frame.file.empty();
    const std::string& path = has_line ? frame.file : frame.module;
    key += frame.function + '\0' + path.substr(path.find_last_of("/\\") + 1) + '\0';
    key += (has_line ? std::to_string(frame.line) : std::to_string(frame.offset)) + '\0';
  }
  return key;
}

std::string site_name(const std::vector<Frame>& frames) {
  if (frames.empty()) return "no call site recorded";
  // In stripped code a static runtime's own frames can't be told from the program's.
  const auto line = std::find_if(frames.begin(), frames.end(),
                                 [](const Frame& frame) { return !frame.file.empty(); });
  const bool is_stripped = frames[0].function.empty() && line == frames.end();
  const std::size_t shown = std::min<std::size_t>(is_stripped ? 5 : 2, frames.size());
  std::string name = frame_name(frames[0]);
  for (std::size_t index = 1; index < shown; ++index) name += " < " + frame_name(frames[index]);
  // However much code without lines lies between, the program's own line is named.
  const auto depth = static_cast<std::size_t>(line - frames.begin());
  if (line != frames.end() && depth >= shown) {
    name += (depth > shown ? " < ... < " : " < ") + frame_name(*line);
  }
  return name;
}

// A model's own code says more than the operations of PyTorch that it is made of.
std::vector<Frame> part_of_line(const std::vector<Frame>& frames, const std::vector<Frame>& stack) {
  if (frames.empty()) return {};
  const auto line = std::ranges::find_if(stack, [&](const Frame& frame) {
    return frame.file == frames.front().file && frame.line == frames.front().line;
  });
  const auto outside_torch = std::find_if(stack.begin(), line, [](const Frame& frame) {
    return frame.file.find("-packages/torch/") == std::string::npos ||
           frame.file.find("-packages/torch/optim/") != std::string::npos;
  });
  if (line == stack.begin()) return {};
  return {outside_torch != line ? *outside_torch : stack.front()};
}

std::vector<Frame> with_part_of_line(const std::vector<Frame>& frames,
                                     const std::vector<Frame>& stack) {
  std::vector<Frame> all = part_of_line(frames, stack);
  all.insert(all.end(), frames.begin(), frames.end());
  return all;
}

std::string format_rate(double bytes_per_second) {
  constexpr double least_per_second = 100 * 1024;
  constexpr double most = 1e18;
  const bool slow = bytes_per_second < least_per_second;
  const double bytes = slow ? bytes_per_second * 3600 : bytes_per_second;
  return format_bytes(std::llround(std::fmin(std::fmax(bytes, 0), most))) + (slow ? "/h" : "/s");
}

}  // namespace cudapool
