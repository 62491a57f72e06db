#include "shim/python/layout.hpp"

#include <algorithm>
#include <array>

namespace cudapool::python {
namespace {

// A new row takes offsetof on that version's headers, and a row in scripts/dependencies.txt.
// clang-format off
constexpr std::array layouts{
    //     minor header  thread   C frame  frame                         code                                string
    Layout{10,    0,    {24, 48}, {0, 8},  {24, 32, 96,  0,  0, 352,  0}, {104, 112, 40, 120,   0,   0,   0}, {48, 72, 0}},
    Layout{11,    0,    { 0, 56}, {8, 16}, {48, 32, 56, 69, 68,  72,  0}, {112, 120, 72, 136, 168, 184,   0}, {48, 72, 0}},
    Layout{12,    0,    { 0, 56}, {0, 8},  { 8,  0, 56, 70,  0,  72,  0}, {112, 120, 68, 136, 176, 192,   0}, {40, 56, 0}},
    Layout{13,    0,    {72,  0}, {0, 0},  { 8,  0, 56, 70,  0,  72,  0}, {112, 120, 68, 136, 184, 200,   0}, {40, 56, 0}},
    Layout{13,   16,    {72,  0}, {0, 0},  { 8,  0, 56, 70,  0,  72,  0}, {128, 136, 84, 152, 200, 216,   0}, {56, 72, 0}},
    Layout{14,    0,    {72,  0}, {0, 0},  { 8,  0, 56, 74,  0,  80,  0}, {112, 120, 68, 136, 192, 208,   0}, {40, 56, 0}},
    Layout{14,   16,    {72,  0}, {0, 0},  { 8,  0, 56, 78,  0,  80, 72}, {128, 136, 84, 152, 208, 232, 224}, {56, 72, 6}},
    Layout{15,    0,    {72,  0}, {0, 0},  { 8,  0, 56, 74,  0,  80,  0}, {112, 120, 68, 136, 192, 208,   0}, {40, 56, 0}},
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
constexpr int first_described = 13;
constexpr std::array descriptions{SelfDescription{184, 232, 280, 304, 344},
                                  SelfDescription{208, 256, 320, 344, 384},
                                  SelfDescription{208, 320, 384, 408, 448}};

bool describes(Pointer runtime, const Layout& layout) {
  const SelfDescription& at = descriptions[layout.minor - first_described];
  const auto says = [&](std::size_t place, std::uint64_t offset) {
    return field<std::uint64_t>(runtime, place) == offset;
  };
  return std::memcmp(runtime, "xdebugpy", 8) == 0 &&
         says(described_free_threading, layout.header != 0 ? 1 : 0) &&
         says(at.thread_frame, layout.thread.frame) && says(at.frame, layout.frame.previous) &&
         says(at.frame + 8, layout.frame.code) && says(at.frame + 16, layout.frame.instruction) &&
         says(at.frame + 24, layout.frame.locals) && says(at.frame + 32, layout.frame.owner) &&
         says(at.code_file, layout.code.file) && says(at.code_file + 8, layout.code.name) &&
         says(at.code_line_table, layout.code.line_table) &&
         says(at.code_line_table + 8, layout.code.first_line) &&
         says(at.code_instructions, layout.code.instructions);
}

}  // namespace

const Layout* layout_of(int minor, Pointer runtime) noexcept {
  const auto* layout = std::ranges::find_if(layouts, [&](const Layout& known) {
    return known.minor == minor &&
           (minor < first_described || (runtime != nullptr && describes(runtime, known)));
  });
  return layout != layouts.end() ? layout : nullptr;
}

}  // namespace cudapool::python
