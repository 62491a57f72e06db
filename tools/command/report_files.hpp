// Reports read from files.
#pragma once

#include "report/model/report.hpp"

namespace cudapool {

// Anything in a regular file that doesn't start as a report does.
bool may_be_trace(const std::string& path);

// A folder stands for the .json files in it, and "-" for stdin. A report given twice counts once.
// Throws with the file's name and the fault.
std::vector<Report> load_reports(const std::vector<std::string>& paths);

// The JSON files of a folder, or else the path itself.
std::vector<std::string> files_meant_by(const std::string& path);

}  // namespace cudapool
