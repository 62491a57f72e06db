#include "tools/command/report_files.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <set>
#include <utility>

#include "report/file/open_file.hpp"
#include "report/json/json.hpp"
#include "tools/command/trace_input.hpp"

namespace cudapool {
namespace {

std::string read_report_text(const std::string& path) {
  constexpr Bytes largest = 64_MiB;
  constexpr Bytes small_enough_to_parse = 256_KiB;  // which gives the more exact message
  constexpr const char* too_large = "over 64 MiB, too large for a report";
  const OpenFile file(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0) throw std::runtime_error(std::strerror(errno));
  if (std::cmp_greater(status.st_size, largest)) throw std::runtime_error(too_large);
  std::string text;
  const auto read_past = [&](Bytes bytes) {
    std::array<char, 64_KiB> piece{};
    while (const ssize_t length = read(file.get(), piece.data(), piece.size())) {
      if (length < 0) throw std::runtime_error(std::strerror(errno));
      if (text.append(piece.data(), length).size() > bytes) return true;
    }
    return false;
  };
  if (!read_past(small_enough_to_parse)) return text;
  const bool goes_on = read_past(telling_json_bytes);
  if (!starts_like_report(text)) {
    throw std::runtime_error(
        "not a cudapool report: it does not start with \"format\" and \"complete\"");
  }
  text.reserve(status.st_size);
  if (goes_on && read_past(largest)) throw std::runtime_error(too_large);
  return text;
}

Report load_report(const std::string& path) {
  if (may_be_trace(path)) return replay_file(path).report;
  const std::string text = read_report_text(path);
  if (text.empty()) throw std::runtime_error("the file is empty");
  if (text.starts_with("cudapool: "))
    throw std::runtime_error("this is a text report; a path that ends in .json gets JSON");
  return report_from_json(text);
}

}  // namespace

std::vector<std::string> files_meant_by(const std::string& path) {
  std::error_code error;
  if (!std::filesystem::is_directory(path, error)) return {path};
  std::vector<std::string> files;
  for (const auto& entry : std::filesystem::directory_iterator(path, error)) {
    if (entry.path().extension() == ".json") files.push_back(entry.path());
  }
  if (files.empty())
    throw std::runtime_error(path + ": " +
                             (error ? error.message() : "no .json file in this folder"));
  std::sort(files.begin(), files.end());
  return files;
}

bool may_be_trace(const std::string& path) {
  std::error_code error;
  if (path == "-" || !std::filesystem::is_regular_file(path, error)) return false;
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  std::string word;
  std::ifstream{path} >> std::setw(16) >> word;
  if (word.starts_with(byte_order_mark)) word.erase(0, byte_order_mark.size());
  return !word.empty() && word != "cudapool:" && word.front() != '{' && word.front() != '[';
}

std::vector<Report> load_reports(const std::vector<std::string>& paths) {
  std::vector<Report> reports;
  std::set<std::string> seen;
  for (const std::string& path : paths) {
    for (const std::string& file : files_meant_by(path)) {
      try {
        Report report = load_report(file);
        if (seen.insert(to_json(report)).second) reports.push_back(std::move(report));
      } catch (const std::runtime_error& error) {
        throw std::runtime_error(file + ": " + error.what());
      }
    }
  }
  return reports;
}

}  // namespace cudapool
