#include "shim/python/layout.hpp"

#include <algorithm>
#include <array>

namespace cudapool::python {
namespace {

// A new row takes offsetof on that version's headers, and a row in scripts/dependencies.txt.
// clang-format off
constexpr std::array layouts{
    //     minor  thread    C frame  frame                code                           string
    Layout{10,    {24, 48}, {0, 8},  {24, 32, 96,  0,  0}, {104, 112, 40, 120,   0,   0}, {48, 72}},
    Layout{11,    { 0, 56}, {8, 16}, {48, 32, 56, 69, 68}, {112, 120, 72, 136, 168, 184}, {48, 72}},
    Layout{12,    { 0, 56}, {0, 8},  { 8,  0, 56, 70,  0}, {112, 120, 68, 136, 176, 192}, {40, 56}},
    Layout{13,    {72,  0}, {0, 0},  { 8,  0, 56, 70,  0}, {112, 120, 68, 136, 184, 200}, {40, 56}},
    Layout{14,    {72,  0}, {0, 0},  { 8,  0, 56, 74,  0}, {112, 120, 68, 136, 192, 208}, {40, 56}},
};
// clang-format on

// From 3.13 the runtime starts with _Py_DebugOffsets. These are places in that.
struct SelfDescription {
  std::size_t thread_frame;
  std::size_t frame;  // a run of previous, code, instruction, locals and owner
  std::size_t code_file;
  std::size_t code_line_table;
  std::size_t code_instructions;
};
constexpr std::size_t described_free_threading = 16;
constexpr SelfDescription described_by_3_13{184, 232, 280, 304, 344};
constexpr SelfDescription described_by_3_14{208, 256, 320, 344, 384};

bool describes(Pointer runtime, const Layout& layout) {
  const SelfDescription& at = layout.minor == 13 ? described_by_3_13 : described_by_3_14;
  const auto says = [&](std::size_t place, std::uint64_t offset) {
    return field<std::uint64_t>(runtime, place) == offset;
  };
  return std::memcmp(runtime, "xdebugpy", 8) == 0 && says(described_free_threading, 0) &&
         says(at.thread_frame, layout.thread.frame) && says(at.frame, layout.frame.previous) &&
         says(at.frame + 8, layout.frame.code) && says(at.frame + 16, layout.frame.instruction) &&
         says(at.frame + 32, layout.frame.owner) && says(at.code_file, layout.code.file) &&
         says(at.code_file + 8, layout.code.name) &&
         says(at.code_line_table, layout.code.line_table) &&
         says(at.code_line_table + 8, layout.code.first_line) &&
         says(at.code_instructions, layout.code.instructions);
}

}  // namespace

const Layout* layout_of(int minor, Pointer runtime) noexcept {
  const auto* layout = std::find_if(layouts.begin(), layouts.end(),
                                    [&](const Layout& known) { return known.minor == minor; });
  if (layout == layouts.end()) return nullptr;
  return minor < 13 || (runtime != nullptr && describes(runtime, *layout)) ? layout : nullptr;
}

}  // namespace cudapool::python
