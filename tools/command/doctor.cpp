// cudapool doctor
#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>

#include "allocator/options/environment.hpp"
#include "allocator/options/path_pattern.hpp"
#include "allocator/options/spelling.hpp"
#include "allocator/options/table.hpp"
#include "profile/findings/totals.hpp"
#include "tools/command/probe.hpp"
#include "tools/command/subcommand.hpp"
#include "tools/launch/launch.hpp"

namespace cudapool {
namespace {

bool check_hooks() {
  Launch plan{{own_executable(), "doctor"}, {}};
  try {
    plan.environment = pooled_environment({{probe_variable, "1"}});
  } catch (const std::runtime_error& error) {
    return print_check(false, "library", error.what());
  }
  // With the user's settings the probe could reserve a whole card, or replace their files.
  std::erase_if(plan.environment, [](const auto& variable) {
    return lower_case(variable.first).starts_with(lower_case(variable_prefix));
  });
  plan.environment["CUDAPOOL_REPORT"] = "off";

  const Ending ending = launch(plan);
  if (WIFSIGNALED(ending.status))
    return print_check(false, "hooks", "the test program " + ending.describe());
  if (!ending.succeeded()) return false;
  const Figures seen = ending.reports.empty() ? Figures{} : sum_of_pools(ending.reports.front());
  const std::uint64_t cached = minus_or_zero(seen.allocations, seen.driver_allocations);
  return print_check(seen.allocations == probe_allocations && cached != 0, "hooks",
                     fmt::format("{} of {} test allocations were seen, and {} came from the cache",
                                 seen.allocations, probe_allocations, cached));
}

bool check_report_folder(const std::string& pattern) {
  const std::string folder_pattern = pattern.substr(0, pattern.rfind('/') + 1);
  // A folder named after a rank or a job is not known until then.
  if (folder_pattern.find('%') != std::string::npos || folder_pattern.starts_with("/dev/"))
    return true;
  const std::string folder = expand_path(folder_pattern + ".", {0, "", 0, "", environ});
  if (access(folder.c_str(), W_OK) == 0) return true;
  return print_check(false, "report", "cannot write " + pattern + ": " + std::strerror(errno));
}

bool check_settings() {
  const Settings settings = read_settings(environ);
  bool passed = print_check(true, "settings", describe(settings.options));
  for (const std::string& warning : settings.warnings)
    passed = print_check(false, "settings", warning);
  for (const std::string& destination : settings.options.report) {
    if (destination != "stderr") passed = check_report_folder(destination) && passed;
  }
  return passed;
}

int examine_machine(const Arguments& /*arguments*/) {
  if (find_variable(environ, probe_variable)) return probe_this_process() ? 0 : 1;
  const bool hooks_fire = check_hooks();
  return check_settings() && hooks_fire ? 0 : 1;
}

}  // namespace

Subcommand doctor_subcommand() {
  return {"doctor",
          "Check the driver, the library, the hooks and the settings",
          {},
          {},
          "It makes a few small allocations on the first GPU, with the default settings.\n"
          "The exit status is 1 if a check fails.",
          examine_machine};
}

}  // namespace cudapool
