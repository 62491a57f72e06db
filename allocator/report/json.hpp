// A report as JSON, and back.
#pragma once

#include <string>
#include <string_view>

#include "allocator/report/report.hpp"

namespace cudapool {

std::string to_json(const Report& report);

// Throws std::runtime_error with a message that names the fault and its place.
Report report_from_json(std::string_view text);

}  // namespace cudapool
