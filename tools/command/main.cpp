// The cudapool command: parses the command line and hands over to a subcommand.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdio>

#include "allocator/options/spelling.hpp"
#include "profile/run/secrets.hpp"
#include "tools/command/subcommand.hpp"
#include "tools/terminal/terminal.hpp"

namespace cudapool {
namespace {

constexpr int failure_status = 1;
constexpr int usage_status = 2;
// Leaves two spaces after the longest flag, which is how the man page finds its description.
constexpr std::size_t help_indent = 34;

// Before release 2.5, CLI11 breaks a description only where it has a newline. Later ones also break
// it at 65 columns, so shorter lines look the same in both.
std::string in_lines(std::string description) {
  constexpr std::size_t width = 63;
  for (std::size_t end = width; end < description.size(); end += width + 1) {
    const std::size_t space = description.rfind(' ', end);
    if (space == std::string::npos) break;
    description[space] = '\n';
    end = space;
  }
  return description;
}

std::string long_name(const Flag& flag) { return flag.names.substr(flag.names.rfind(',') + 1); }

void declare(const Operands& operands, CLI::App& app, std::vector<std::string>& given) {
  using Count = Operands::Count;
  const std::string help = in_lines(operands.help);
  if (operands.count == Count::any) {
    app.add_option(operands.name, given, help)->type_name("");
  } else if (operands.count != Count::none) {
    const auto store = [&given](const std::string& value) { given.push_back(value); };
    app.add_option_function<std::string>(operands.name, store, help)
        ->type_name("")
        ->required(operands.count != Count::at_most_one);
  }
}

void declare(const Subcommand& subcommand, CLI::App& parent, Arguments& arguments) {
  CLI::App& app = *parent.add_subcommand(subcommand.name, subcommand.summary);
  app.footer(subcommand.examples);
  declare(subcommand.operands, app, arguments.operands);
  for (const Flag& flag : subcommand.flags) {
    const auto store = [&arguments, name = long_name(flag)](const std::string& value) {
      arguments.flags[name] = value;
    };
    if (flag.value_name.empty()) {
      app.add_flag_callback(
          flag.names, [store] { store("1"); }, in_lines(flag.help));
    } else {
      app.add_option_function<std::string>(flag.names, store, in_lines(flag.help))
          ->type_name(flag.value_name)
          ->take_last();
    }
  }
}

// Takes a program's arguments off the end of `words`, which start with the subcommand's name.
// They never pass through CLI11, which would read lists and options into them.
std::vector<std::string> take_program_arguments(const Subcommand& subcommand,
                                                std::vector<std::string>& words) {
  auto word = words.begin() + 1;
  for (; word != words.end() && word->starts_with('-') && !is_one_of(*word, {"-", "--"}); ++word) {
    const auto flag = std::find_if(subcommand.flags.begin(), subcommand.flags.end(),
                                   [&](const Flag& known) { return long_name(known) == *word; });
    if (flag == subcommand.flags.end() || word + 1 == words.end()) continue;
    if (!flag->value_name.empty()) {
      if (word[1] == "--") throw UsageError(*word + " needs a value");
      ++word;
    } else if (is_one_of(word[1], {"0", "1"})) {
      // A switch may be spelled as its variable is: --verbose 1.
      *word += "=" + word[1];
      words.erase(word + 1);
    }
  }
  if (word != words.end() && *word == "--") ++word;
  if (word == words.end()) return {};
  const std::string program = *word;
  std::vector<std::string> taken(word + 1, words.end());
  words.erase(word, words.end());
  if (words.back() != "--") words.emplace_back("--");
  words.push_back(program);
  return taken;
}

int dispatch(std::vector<std::string> words, std::string& help_command) {
  CLI::App app("A fast memory pool, and a report on memory, for any CUDA program.", "cudapool");
  app.get_formatter()->column_width(help_indent);
  app.set_version_flag("--version", "cudapool " CUDAPOOL_VERSION, "Print the version and exit");
  app.footer(
      "Start with: cudapool run -- ./your_program\n"
      "Exit status: 0, 1 for a failed check or unreadable input, 2 for wrong usage.");
  app.require_subcommand(0, 1);

  Arguments arguments;
  const std::vector<Subcommand> subcommands = all_subcommands();
  const Subcommand* chosen = nullptr;
  for (const Subcommand& subcommand : subcommands) {
    declare(subcommand, app, arguments);
    if (!words.empty() && words.front() == subcommand.name) chosen = &subcommand;
  }
  if (words.empty()) {
    print(stderr, app.help());
    return usage_status;
  }
  if (words.front() == "help") {
    words.erase(words.begin());
    words.emplace_back("--help");
  } else if (chosen == nullptr && !words.front().starts_with('-')) {
    throw UsageError(words.front() + " is not a subcommand");
  }

  std::vector<std::string> passed_on;
  if (chosen != nullptr) {
    help_command = "cudapool " + chosen->name + " --help";
    if (chosen->operands.count == Operands::Count::program_and_arguments)
      passed_on = take_program_arguments(*chosen, words);
  }
  try {
    app.parse(std::vector(words.rbegin(), words.rend()));
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    // CLI11 may quote a flag and its value apart, or in reverse.
    throw UsageError(message_without_secrets(error.what(), words));
  }
  if (chosen == nullptr) throw UsageError("a subcommand must come first");
  arguments.operands.insert(arguments.operands.end(), passed_on.begin(), passed_on.end());
  return chosen->run(arguments);
}

}  // namespace
}  // namespace cudapool

int main(int count, char** words) {
  using namespace cudapool;
  std::string help_command = "cudapool --help";
  try {
    return dispatch({words + std::min(count, 1), words + count}, help_command);
  } catch (const UsageError& error) {
    tell(std::string(error.what()) + " (see " + help_command + ")");
    return usage_status;
  } catch (const std::bad_alloc&) {
    print(stderr, "cudapool: the host is out of memory\n");
    return failure_status;
  } catch (const std::exception& error) {
    tell(error.what());
    return failure_status;
  }
}
