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
  if (arguments.operands.empty()) return neighbours.ask("", 0, Neighbours::Request::trim);
  std::vector<Neighbours::Answer> answers;
  for (const Report& report : live_reports_of(parse_positive("PID", arguments.operands[0]))) {
    const std::vector<Neighbours::Answer> own =
        neighbours.ask("", report.pid, Neighbours::Request::trim);
    answers.push_back(own.empty() ? Neighbours::Answer{report.pid, {}} : own.front());
  }
  return answers;
}

std::string gift_text(const Neighbours::Gift& gift) {
  const std::string amount = gift.bytes != 0 ? format_bytes(gift.bytes) : "nothing";
  if (gift.obstacle == Neighbours::Obstacle::capturing) return amount + ": it is capturing a graph";
  if (gift.obstacle == Neighbours::Obstacle::python_is_busy)
    return amount + ": its Python, or its GPU, is too busy to empty a framework's cache yet";
  return amount + (gift.bytes != 0
                       ? ""
                       : ": all that it holds is live, lies beside something live, or is reserved");
}

int trim_processes(const Arguments& arguments) {
  const std::vector<Neighbours::Answer> answers = ask_for_trim(arguments);
  if (answers.empty()) print(stdout, "No process of yours is using CUDA memory under cudapool.\n");
  int status = 0;
  for (const auto& [pid, given] : answers) {
    const std::string process = "process " + std::to_string(pid);
    if (given) {
      print(stdout, process + " gave back " + gift_text(*given) + "\n");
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
          "PyTorch's and CuPy's caches are emptied too. A CUDAPOOL_SIZE reserve stays.\n\n"
          "Examples:\n"
          "  cudapool trim\n"
          "  cudapool trim 4121",
          trim_processes};
}

}  // namespace cudapool
