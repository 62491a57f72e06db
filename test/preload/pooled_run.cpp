#include "test/preload/pooled_run.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>

#include "test/conformance/rig/child.hpp"

namespace cudapool::preload {

bool in_scenario() { return std::getenv(child_variable) != nullptr && in_own_process(); }

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr) FAIL(name << " is not set: run this through meson test");
  return value;
}

void churn(Kind kind, std::size_t size, int times) {
  for (int time = 0; time < times; ++time) {
    void* block = nullptr;
    MUST(try_allocate(kind, &block, size));
    MUST(release(kind, block));
  }
}

PooledRun::PooledRun(std::vector<std::string> settings, std::vector<std::string> command) {
  std::string folder = P_tmpdir "/cudapool-test-XXXXXX";
  REQUIRE(mkdtemp(folder.data()) != nullptr);
  const std::string path = folder + "/report.json";
  const auto names_report = [](const std::string& s) { return s.starts_with("CUDAPOOL_REPORT="); };
  if (std::none_of(settings.begin(), settings.end(), names_report)) {
    settings.push_back("CUDAPOOL_REPORT=" + path);
  }
  std::istringstream output(
      command.empty() ? run_in_child(Catch::getResultCapture().getCurrentTestName(), settings)
                      : run_program(std::move(command), settings));
  for (std::string line; std::getline(output, line);) {
    if (line.starts_with("cudapool")) messages_.push_back(line);
  }
  std::getline(std::ifstream(path), report_, '\0');
  unlink(path.c_str());
  INFO("the run left more than its one report in " << folder);
  CHECK(rmdir(folder.c_str()) == 0);
}

std::uint64_t PooledRun::figure(const std::string& kind, const char* name) const {
  REQUIRE_FALSE(report_.empty());
  const auto report = nlohmann::json::parse(report_);
  std::uint64_t sum = 0;
  for (const auto& pool : report.at("pools")) {
    if (pool.at("kind") == kind) sum += pool.at(name).get<std::uint64_t>();
  }
  return sum;
}

bool PooledRun::mentions(const char* words) const {
  return messages_.size() == 1 && messages_[0].find(words) != std::string::npos;
}

std::string PooledRun::part(const char* key) const {
  return nlohmann::json::parse(report_).at(key).dump();
}

std::size_t PooledRun::leaks() const { return nlohmann::json::parse(report_).at("leaks").size(); }

}  // namespace cudapool::preload
