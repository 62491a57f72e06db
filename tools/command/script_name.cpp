#include "tools/command/script_name.hpp"

#include <algorithm>
#include <array>

namespace cudapool {
namespace {

// Python's flags can be run together, and a value may follow its flag at once: -uBm pip, -Wignore.
std::string python_script(const std::vector<std::string>& command) {
  for (std::size_t index = 1; index < command.size(); ++index) {
    const std::string& word = command[index];
    if (word == "-") break;
    if (!word.starts_with('-')) return word;
    const std::size_t flag = word.find_first_of("cmWX");
    if (word.starts_with("--") || flag == std::string::npos) continue;
    if (word[flag] == 'c') break;
    const bool value_follows = flag + 1 == word.size() && index + 1 < command.size();
    const std::string value = value_follows ? command[++index] : word.substr(flag + 1);
    if (word[flag] == 'm') return "-m " + value;
  }
  return "";
}

std::string other_script(const std::vector<std::string>& command) {
  constexpr std::array endings{".py", ".jl", ".js", ".R", ".rb", ".lua", ".jar"};
  const auto operand = std::find_if(command.begin() + 1, command.end(),
                                    [](const std::string& word) { return !word.starts_with('-'); });
  const auto ends_it = [&](const char* ending) { return operand->ends_with(ending); };
  return operand != command.end() && std::ranges::any_of(endings, ends_it) ? *operand : "";
}

}  // namespace

std::string program_and_script(const std::vector<std::string>& command) {
  if (command.empty()) return "";
  const std::string& program = command.front();
  const bool is_python = program.substr(program.rfind('/') + 1).starts_with("python");
  const std::string script = is_python ? python_script(command) : other_script(command);
  return script.empty() ? program : program + " " + script;
}

}  // namespace cudapool
