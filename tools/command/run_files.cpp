#include "tools/command/run_files.hpp"

#include <glob.h>

#include <fstream>

#include "allocator/options/spelling.hpp"
#include "tools/command/report_files.hpp"

namespace cudapool {
namespace {

namespace fs = std::filesystem;

fs::path mark_of(const fs::path& report) {
  return report.parent_path() / ("." + report.filename().string() + ".outdated");
}

// A mark holds this, so that it lapses when the file is written again.
std::string version_of(const fs::path& report) {
  std::error_code error;
  return std::to_string(fs::last_write_time(report, error).time_since_epoch().count());
}

std::vector<std::string> files_matching(const std::string& pattern) {
  glob_t found{};
  glob(pattern.c_str(), 0, nullptr, &found);
  std::vector<std::string> files(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  return files;
}

std::string as_literal(std::string_view text) {
  std::string pattern;
  for (const char letter : text) {
    if (std::string_view{"*?[\\"}.find(letter) != std::string_view::npos) pattern += '\\';
    pattern += letter;
  }
  return pattern;
}

// Each of its placeholders, such as %p or %q{NAME}, stands for any text.
std::string as_wildcards(std::string_view destination) {
  const std::size_t at = destination.find('%');
  if (at == destination.npos) return as_literal(destination);
  const std::string_view rest = destination.substr(at + 1);
  const std::size_t length = rest.starts_with("q{") ? rest.find('}') + 1 : 1;
  return as_literal(destination.substr(0, at)) + (rest.starts_with('%') ? "%" : "*") +
         as_wildcards(rest.substr(std::min(length, rest.size())));
}

}  // namespace

std::vector<std::string> files_of_other_processes(const std::string& path, const Report& first) {
  std::error_code error;
  if (first.updated == 0 || !fs::is_regular_file(path, error)) return {};
  const fs::path real = fs::canonical(path);
  std::vector<std::string> files =
      files_matching(as_literal((real.parent_path() / real.stem()).string()) + ".[0-9]*" +
                     as_literal(real.extension().string()));
  // The files may have been copied since, so the reports' own times count.
  std::erase_if(files, [&](const std::string& file) {
    const Report other = load_reports({file}).front();
    const std::string tag = fs::path{file}.stem().extension().string();
    const std::string pid = "." + std::to_string(other.pid);
    return (tag != pid && !tag.starts_with(pid + "-")) ||
           other.updated < first.updated - first.seconds;
  });
  return files;
}

void mark_outdated(const std::vector<std::string>& destinations, fs::file_time_type start) {
  for (const std::string& destination : destinations) {
    if (!lower_case(destination).ends_with(".json")) continue;
    for (const std::string& file : files_matching(as_wildcards(destination))) {
      std::error_code error;
      if (fs::is_regular_file(file, error) && fs::last_write_time(file, error) <= start)
        std::ofstream{mark_of(file)} << version_of(file) << '\n';
    }
  }
}

bool is_outdated(const std::string& path) {
  std::string marked;
  return std::ifstream{mark_of(path)} >> marked && marked == version_of(path);
}

}  // namespace cudapool
