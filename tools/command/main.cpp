// The cudapool command: parses the command line and hands over to a subcommand.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdio>
#include <utility>

#include "allocator/options/spelling.hpp"
#include "tools/command/subcommand.hpp"
#include "tools/command/terminal.hpp"

namespace cudapool {
namespace {

constexpr int failure_status = 1;
constexpr int usage_status = 2;
constexpr std::size_t help_indent = 28;
constexpr std::size_t help_width = 100;

std::string help_entry(const std::string& name, const std::string& description) {
  std::string text;
  std::string line = "  " + name + " ";
  std::istringstream words(description);
  for (std::string word; words >> word;) {
    if (line.size() + 1 + word.size() > help_width) text += std::exchange(line, "") + "\n";
    line.resize(std::max(line.size() + 1, help_indent), ' ');
    line += word;
  }
  return text + line + "\n";
}

std::string help_section(const std::string& title, const std::string& entries) {
  return entries.empty() ? "" : "\n" + title + ":\n" + entries;
}

// CLI11's own layout differs from release to release, and the man page is made from this one.
class HelpLayout : public CLI::FormatterBase {
 public:
  explicit HelpLayout(std::string usage) : usage_(std::move(usage)) {}

  std::string make_help(const CLI::App* app, std::string /*name*/,
                        CLI::AppFormatMode /*mode*/) const override {
    std::string operands;
    std::string options;
    std::string subcommands;
    for (const CLI::Option* option : app->get_options()) {
      const std::string value = option->get_type_name();
      const std::string name = option->get_name(false, true) + (value.empty() ? "" : " " + value);
      (option->get_positional() ? operands : options) +=
          help_entry(name, option->get_description());
    }
    for (const CLI::App* subcommand : app->get_subcommands({}))
      subcommands += help_entry(subcommand->get_name(), subcommand->get_description());
    return app->get_description() + "\n\nUsage: cudapool " + usage_ + "\n" +
           help_section("Arguments", operands) + help_section("Options", options) +
           help_section("Subcommands", subcommands) + "\n" + app->get_footer() + "\n";
  }

 private:
  std::string usage_;
};

std::string usage_of(const Subcommand& subcommand) {
  std::string start = subcommand.name + (subcommand.flags.empty() ? "" : " [options]");
  const std::string& name = subcommand.operands.name;
  switch (subcommand.operands.count) {
    case Operands::Count::one:
      return start + " " + name;
    case Operands::Count::at_most_one:
      return start + " [" + name + "]";
    case Operands::Count::any:
      return start + " [" + name + "...]";
    case Operands::Count::program_and_arguments:
      return start + " -- " + name + " [ARGUMENT...]";
    case Operands::Count::none:
      break;
  }
  return start;
}

std::string long_name(const Flag& flag) { return flag.names.substr(flag.names.rfind(',') + 1); }

void declare(const Subcommand& subcommand, CLI::App& parent, Arguments& arguments) {
  CLI::App& app = *parent.add_subcommand(subcommand.name, subcommand.summary);
  app.formatter(std::make_shared<HelpLayout>(usage_of(subcommand)));
  app.footer(subcommand.examples);
  for (const Flag& flag : subcommand.flags) {
    const auto store = [&arguments, name = long_name(flag)](const std::string& value) {
      arguments.flags[name] = value;
    };
    if (flag.value_name.empty()) {
      app.add_flag_callback(
          flag.names, [store] { store("1"); }, flag.help);
    } else {
      app.add_option_function<std::string>(flag.names, store, flag.help)
          ->type_name(flag.value_name)
          ->take_last();
    }
  }
  const Operands& operands = subcommand.operands;
  if (operands.count == Operands::Count::none) return;
  app.add_option(operands.name, arguments.operands, operands.help)->type_name("");
}

// Takes a program and its arguments off the end of `words`, which start with the subcommand's name.
// They never pass through CLI11, which would read lists and options into them.
std::vector<std::string> take_program(const Subcommand& subcommand,
                                      std::vector<std::string>& words) {
  auto word = words.begin() + 1;
  for (; word != words.end() && word->starts_with('-') && *word != "--"; ++word) {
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
  std::vector<std::string> program(word + (word != words.end() && *word == "--" ? 1 : 0),
                                   words.end());
  words.erase(word, words.end());
  return program;
}

void check_operands(const Operands& expected, const std::vector<std::string>& given) {
  using Count = Operands::Count;
  const Count count = expected.count;
  if (given.empty() && (count == Count::one || count == Count::program_and_arguments))
    throw UsageError(expected.name + " is missing");
  if (given.size() > 1 && (count == Count::one || count == Count::at_most_one))
    throw UsageError("only one " + expected.name + " is expected, but " + given[1] + " follows it");
}

int dispatch(std::vector<std::string> words, std::string& help_command) {
  CLI::App app("A fast memory pool, and a report on memory, for any CUDA program.", "cudapool");
  app.formatter(std::make_shared<HelpLayout>("SUBCOMMAND [options]"));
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

  std::vector<std::string> program;
  if (chosen != nullptr) {
    help_command = "cudapool " + chosen->name + " --help";
    if (chosen->operands.count == Operands::Count::program_and_arguments)
      program = take_program(*chosen, words);
  }
  try {
    std::reverse(words.begin(), words.end());
    app.parse(words);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
  if (chosen == nullptr) throw UsageError("a subcommand must come first");
  arguments.operands.insert(arguments.operands.end(), program.begin(), program.end());
  check_operands(chosen->operands, arguments.operands);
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
  } catch (const std::exception& error) {
    tell(error.what());
    return failure_status;
  }
}
