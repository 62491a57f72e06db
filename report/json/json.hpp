// A report as JSON, and back.
#pragma once

#include <string>
#include <string_view>

#include "report/model/report.hpp"

namespace cudapool {

std::string to_json(const Report& report);

// A report shows itself within so many bytes, even with its keys sorted.
inline constexpr Bytes telling_json_bytes = 4_MiB;
// Whether it opens an object and has the keys that every report begins with.
bool starts_like_report(std::string_view start);

// Throws std::runtime_error with a message that names the fault and its place.
Report report_from_json(std::string_view text);

}  // namespace cudapool
