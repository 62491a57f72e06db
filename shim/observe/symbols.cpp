#include "shim/observe/symbols.hpp"

#include <cxxabi.h>
#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

// Not every GCC that has libbacktrace has its header.
extern "C" {
using BacktraceError = void(void* data, const char* message, int code);
using BacktraceLine = int(void* data, std::uintptr_t address, const char* file, int line,
                          const char* function);
using BacktraceSymbol = void(void* data, std::uintptr_t address, const char* name,
                             std::uintptr_t start, std::uintptr_t size);
void* backtrace_create_state(const char* path, int threaded, BacktraceError*, void* data);
int backtrace_pcinfo(void* state, std::uintptr_t address, BacktraceLine*, BacktraceError*,
                     void* data);
int backtrace_syminfo(void* state, std::uintptr_t address, BacktraceSymbol*, BacktraceError*,
                      void* data);

using VisitModule = int(dl_phdr_info* module, std::size_t size, void* data);
int __real_dl_iterate_phdr(VisitModule* visit, void* data);
}

#include "allocator/base/held_lock.hpp"

namespace cudapool {
namespace {

constexpr const char* own_executable = "/proc/self/exe";

using MallocText = std::unique_ptr<char, decltype([](char* text) { std::free(text); })>;

std::array<std::int64_t, 3> version_of(const char* path) {
  struct stat file {};
  if (stat(path, &file) != 0) return {};
  return {static_cast<std::int64_t>(file.st_ino), file.st_size,
          file.st_mtim.tv_sec * 1'000'000'000 + file.st_mtim.tv_nsec};
}

std::string demangled(const char* name) {
  if (name == nullptr) return "";
  if (!std::string_view{name}.starts_with("_Z")) return name;
  const MallocText text{abi::__cxa_demangle(name, nullptr, nullptr, nullptr)};
  return text ? text.get() : name;
}

// The names belong to libbacktrace, and no exception may pass through it.
struct Answers {
  struct Line {
    const char* file;
    int line;
    const char* function;
  };
  std::array<Line, 64> lines{};
  std::size_t count = 0;
  const char* symbol = nullptr;
};

void ignore_error(void*, const char*, int) {}

Answers ask_libbacktrace(void* state, std::uint64_t offset) {
  Answers answers;
  const auto take_line = [](void* data, std::uintptr_t, const char* file, int line,
                            const char* function) {
    auto& own = *static_cast<Answers*>(data);
    // The outermost of very many inlined calls is the likeliest to be the program's own.
    own.count = std::min(own.count + 1, own.lines.size());
    own.lines[own.count - 1] = {file, line, function};
    return 0;
  };
  const auto take_symbol = [](void* data, std::uintptr_t, const char* name, std::uintptr_t,
                              std::uintptr_t) { static_cast<Answers*>(data)->symbol = name; };
  backtrace_pcinfo(state, offset, take_line, ignore_error, &answers);
  backtrace_syminfo(state, offset, take_symbol, ignore_error, &answers);
  return answers;
}

const char* readable_path(const ModuleFile& module) {
  return module.is_program ? own_executable : module.path.c_str();
}

// Null if the file has gone or changed: wrong lines are worse than none.
void* open_tables(const ModuleFile& module) {
  const char* path = readable_path(module);
  const auto is_as_it_was = [&] {
    return access(path, R_OK) == 0 && version_of(path) == module.version;
  };
  void* state = is_as_it_was() ? backtrace_create_state(path, 0, ignore_error, nullptr) : nullptr;
  if (state == nullptr) return nullptr;
  // libbacktrace reads the file at the first lookup.
  ask_libbacktrace(state, 0);
  return is_as_it_was() ? state : nullptr;
}

// A file that was deleted, or replaced by another, is still whole for those who have it mapped.
bool was_written_over(const ModuleFile& module) {
  const auto version = version_of(readable_path(module));
  return version.front() == module.version.front() && version != module.version;
}

}  // namespace

ModuleFile ModuleFile::named(const std::string& name) {
  const char* path = name.empty() ? own_executable : name.c_str();
  const MallocText whole{realpath(path, nullptr)};
  return {whole ? whole.get() : path, version_of(path), name.empty()};
}

Symbols::Tables& Symbols::tables_of(const ModuleFile& module) {
  // More modules than one program's stacks pass through, unless it generates them.
  constexpr std::size_t most_open = 64;
  if (const auto open = std::ranges::find(tables_, &module, &Tables::module);
      open != tables_.end()) {
    tables_.splice(tables_.begin(), tables_, open);
    if (open->memory.maps_a_file() && was_written_over(module)) open->state = nullptr;
    return *open;
  }
  if (tables_.size() == most_open) tables_.pop_back();
  Tables& tables = tables_.emplace_front();
  tables.module = &module;
  const SymbolsMemory::Use use{tables.memory};
  tables.state = open_tables(module);
  return tables;
}

const std::vector<Frame>& Symbols::frames_at(const ModuleFile& module, std::uint64_t offset) {
  std::vector<Frame>& known = known_[&module][offset];
  if (!known.empty()) return known;

  Answers answers;
  if (Tables& tables = tables_of(module); tables.state != nullptr) {
    const SymbolsMemory::Use use{tables.memory};
    answers = ask_libbacktrace(tables.state, offset);
  }
  std::vector<Frame> frames(std::max<std::size_t>(answers.count, 1));
  for (std::size_t index = 0; index < frames.size(); ++index) {
    const Answers::Line& line = answers.lines[index];
    frames[index] = {demangled(line.function), line.file != nullptr ? line.file : "", line.line,
                     module.path, offset};
  }
  // Debug information names a function with internal linkage without its scope.
  const bool is_mangled = answers.symbol != nullptr && answers.symbol[0] == '_';
  if (frames.back().function.empty() || is_mangled) {
    frames.back().function = demangled(answers.symbol);
  }
  known = std::move(frames);
  return known;
}

}  // namespace cudapool

// libbacktrace reads every loaded module, once: a second's work in a large process, and blind to
// modules that come later or have gone. So it is shown a process of one module, loaded at 0, whose
// file is the one that it was given. The linker sends only this library's own calls here.
extern "C" int __wrap_dl_iterate_phdr(VisitModule* visit, void* data) {
  const cudapool::HeldLock loaders;
  if (!cudapool::SymbolsMemory::is_in_use()) return __real_dl_iterate_phdr(visit, data);
  dl_phdr_info only{};
  only.dlpi_name = "";
  return visit(&only, sizeof only, data);
}
