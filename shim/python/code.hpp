// Names and lines, copied out of a code object.
#pragma once

#include <optional>

#include "report/model/report.hpp"
#include "shim/python/frames.hpp"

namespace cudapool::python {

// Of a `str`. A long one is cut.
std::string text_of(Pointer string, const Layout& layout);

// For a position of one of the thread's frames. Empty if a traceback would not show that frame.
std::optional<Frame> frame_at(const Thread& thread, Position position);

}  // namespace cudapool::python
