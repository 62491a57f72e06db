// Which report files are of one run, so that a check sees all of it and nothing older.
#pragma once

#include <filesystem>

#include "report/model/report.hpp"

namespace cudapool {

// The reports that the run's other processes wrote beside that of the first, which took `path`.
std::vector<std::string> files_of_other_processes(const std::string& path, const Report& first);

// For a run in which no process reported: notes, beside each older file that one of its
// `destinations` names, that a run has come since. The file itself stays as it is.
void mark_outdated(const std::vector<std::string>& destinations,
                   std::filesystem::file_time_type start);
bool is_outdated(const std::string& path);

}  // namespace cudapool
