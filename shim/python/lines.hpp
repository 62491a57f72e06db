// The Python lines that stacks pass through, each kept once under a small number.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <unordered_map>

#include "report/model/report.hpp"
#include "shim/python/frames.hpp"

namespace cudapool::python {

// The same for two stacks only if they have the same lines. It uses no heap and little stack.
std::uint64_t fingerprint_of(const Thread& thread) noexcept;

// One thread at a time. Members throw std::bad_alloc.
class Lines {
 public:
  struct Call {
    std::uint32_t line = 0;
    std::uintptr_t evaluator = 0;   // where on the native stack it runs; the highest if not known
    Pointer first_local = nullptr;  // a method's `self`; no reference, and never to be followed
  };
  // The calling thread's stack, innermost first. Past a depth, only the user's own lines are kept.
  std::vector<Call> stack_of(const Thread& thread);

  [[nodiscard]] Frame frame_of(std::uint32_t line) const;

 private:
  struct Line {
    const std::string* function = nullptr;
    const std::string* file = nullptr;
    int number = 0;
    bool is_users = false;

    auto operator<=>(const Line&) const = default;
  };
  struct Place {
    Position position;
    std::uint32_t key = 0;

    bool operator==(const Place&) const = default;
  };
  struct PlaceHash {
    std::size_t operator()(const Place& place) const noexcept;
  };

  std::optional<std::uint32_t> line_at(const Thread& thread, Position position);
  std::uint32_t intern(Frame frame);

  std::set<std::string> names_;
  std::map<Line, std::uint32_t> numbers_;
  std::vector<Line> lines_;  // by number
  std::unordered_map<Place, std::optional<std::uint32_t>, PlaceHash> places_;
};

}  // namespace cudapool::python
