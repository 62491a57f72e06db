#include "tools/command/output_guard.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "report/json/json.hpp"
#include "tools/command/subcommand.hpp"
#include "tools/export/exporter.hpp"
#include "tools/replay/foreign/foreign.hpp"
#include "trace/own_reader.hpp"

namespace cudapool {
namespace {

bool has_content(const std::string& path) {
  std::error_code missing;
  return std::filesystem::is_regular_file(path, missing) &&
         std::filesystem::file_size(path, missing) != 0;
}

bool is_among(const std::string& path, const std::vector<std::string>& files) {
  return std::any_of(files.begin(), files.end(), [&](const std::string& file) {
    std::error_code missing;
    return std::filesystem::equivalent(path, file == "-" ? "/dev/stdin" : file, missing);
  });
}

// By its start alone, so that one which is damaged, or from a later release, counts too.
bool holds_report_or_trace(const std::string& path) {
  std::ifstream file{path, std::ios::binary};
  std::string start(telling_json_bytes, '\0');
  start.resize(file.read(start.data(), std::ssize(start)).gcount());
  if (is_torch_export(start)) return false;
  return start.starts_with("cudapool: ") || starts_like_report(start) || is_own_trace(start) ||
         starts_like_foreign_trace(start);
}

}  // namespace

void check_output(const std::string& path, const std::vector<std::string>& inputs) {
  if (!has_content(path)) return;
  if (is_among(path, inputs)) throw UsageError(path + " is an input, and would be overwritten");
  if (holds_report_or_trace(path)) {
    throw UsageError(path +
                     " is a report or a trace, and would be overwritten; name another file to "
                     "write, or remove this one");
  }
}

void check_destinations(const Options& options, const std::vector<std::string>& command) {
  std::vector<std::string> paths = options.report;
  std::erase(paths, "stderr");
  paths.push_back(options.trace);
  for (const std::string& path : paths) {
    if (has_content(path) && is_among(path, command) && !holds_report_or_trace(path))
      throw UsageError(path + " is the program or one of its arguments, and would be overwritten");
  }
}

}  // namespace cudapool
