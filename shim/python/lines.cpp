#include "shim/python/lines.hpp"

#include <limits>

#include "profile/sites/python_code.hpp"
#include "shim/python/code.hpp"
#include "shim/python/code_ends.hpp"

namespace cudapool::python {
namespace {

// A deep model has hundreds of a framework's frames, with its user's few among and beyond them.
constexpr std::size_t most_calls_of_any_code = 64;
constexpr std::size_t most_calls = 96;
// A program can make code without end.
constexpr std::size_t most_lines = 100'000;
constexpr std::size_t most_places = 50'000;

// Only the last product waits for the frame before, so a stack is hashed as fast as it is walked.
std::uint64_t hashed(std::uint64_t so_far, Position position, std::uint32_t key) {
  const std::uint64_t place =
      reinterpret_cast<std::uintptr_t>(position.code) +
      static_cast<std::uint64_t>(position.instruction) * 0xa3b195354a39b70d +
      key * 0xd1342543de82ef95;
  const auto product = static_cast<unsigned __int128>(so_far ^ place) * 0x9e3779b97f4a7c15;
  return static_cast<std::uint64_t>(product >> 64U) ^ static_cast<std::uint64_t>(product);
}

}  // namespace

[[gnu::hot]] std::uint64_t fingerprint_of(const Thread& thread) noexcept {
  CodeEnds::watch(thread);
  std::uint64_t hash = 0;
  for (FrameWalk walk{thread}; walk.advance();) {
    const Position position = walk.position();
    hash = hashed(hash, position, CodeEnds::key_of(position));
  }
  return hash;
}

std::size_t Lines::PlaceHash::operator()(const Place& place) const noexcept {
  return hashed(0, place.position, place.key);
}

std::vector<Lines::Call> Lines::stack_of(const Thread& thread) {
  std::vector<Call> calls;
  if (thread.frame == nullptr) return calls;
  CodeEnds::watch(thread);
  calls.reserve(most_calls);
  std::size_t placed = 0;
  for (FrameWalk walk{thread}; calls.size() < most_calls;) {
    // The end may have begun while this thread waited for its turn, and at last it frees names.
    if (thread.is_ending() != 0) return {};
    if (!walk.advance()) break;
    const auto line = line_at(thread, walk.position());
    if (line && (calls.size() < most_calls_of_any_code || lines_[*line].is_users)) {
      calls.push_back({*line, std::numeric_limits<std::uintptr_t>::max(),
                       reference_in(walk.frame(), thread.layout->frame.locals)});
    }
    if (const std::uintptr_t evaluator = walk.take_evaluator(); evaluator != 0) {
      for (; placed < calls.size(); ++placed) calls[placed].evaluator = evaluator;
    }
  }
  return calls;
}

std::optional<std::uint32_t> Lines::line_at(const Thread& thread, Position position) {
  const Place place{position, CodeEnds::key_of(position)};
  if (const auto known = places_.find(place); known != places_.end()) return known->second;
  if (places_.size() == most_places) places_.clear();
  std::optional<std::uint32_t> line;
  if (auto frame = frame_at(thread, position)) line = intern(std::move(*frame));
  return places_[place] = line;
}

std::uint32_t Lines::intern(Frame frame) {
  const auto line_of = [&](const Frame& named) {
    return Line{&*names_.insert(named.function).first, &*names_.insert(named.file).first,
                named.line, origin_of(named.file) == Origin::user};
  };
  if (lines_.size() >= most_lines) {
    const bool is_known = names_.contains(frame.function) && names_.contains(frame.file) &&
                          numbers_.contains(line_of(frame));
    if (!is_known) frame = {"", "<too many lines>", 0, "", 0};
  }
  const Line line = line_of(frame);
  if (const auto known = numbers_.find(line); known != numbers_.end()) return known->second;
  lines_.push_back(line);
  return numbers_[line] = static_cast<std::uint32_t>(lines_.size() - 1);
}

Frame Lines::frame_of(std::uint32_t line) const {
  const Line& known = lines_[line];
  return {*known.function, *known.file, known.number, std::string{python_module}};
}

}  // namespace cudapool::python
