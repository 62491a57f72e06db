// cudapool trim
#include "ipc/neighbours.hpp"
#include "profile/findings/units.hpp"
#include "tools/command/subcommand.hpp"
#include "tools/launch/live.hpp"
#include "tools/terminal/terminal.hpp"

namespace cudapool {
namespace {

std::vector<Neighbours::Answer> ask_for_trim(const Arguments& arguments) {
  Neighbours neighbours;
  if (arguments.operands.empty()) return neighbours.ask("");
  std::vector<Neighbours::Answer> answers;
  for (const Report& report : live_reports_of(parse_positive("PID", arguments.operands[0]))) {
    const std::vector<Neighbours::Answer> own = neighbours.ask("", report.pid);
    answers.push_back(own.empty() ? Neighbours::Answer{report.pid, {}} : own.front());
  }
  return answers;
}

int trim_processes(const Arguments& arguments) {
  const std::vector<Neighbours::Answer> answers = ask_for_trim(arguments);
  if (answers.empty()) print(stdout, "No process of yours is using CUDA memory under cudapool.\n");
  int status = 0;
  for (const auto& [pid, given] : answers) {
    const std::string process = "process " + std::to_string(pid);
    if (given) {
      print(stdout,
            process + " gave back " + (*given != 0 ? format_bytes(*given) : "nothing") + "\n");
    } else {
      tell(process + " did not answer; it may be stopped, or in another container");
      status = 1;
    }
  }
  return status;
}

}  // namespace

Subcommand trim_subcommand() {
  return {"trim",
          "Ask running processes to give back their idle GPU memory",
          {Operands::Count::at_most_one, "PID",
           "Only this process, or those that it started. Default: all of yours"},
          {},
          "A CUDAPOOL_SIZE reserve stays, and so does a framework's own cache.\n\n"
          "Examples:\n"
          "  cudapool trim\n"
          "  cudapool trim 4121",
          trim_processes};
}

}  // namespace cudapool
