// Functions, files and lines, read from a module's file, so that it need not be loaded any more.
#pragma once

#include <array>
#include <list>
#include <unordered_map>

#include "report/model/report.hpp"
#include "shim/observe/symbols_memory.hpp"

namespace cudapool {

// An executable or a shared library, as it was on disk when it was first seen in a stack.
struct ModuleFile {
  std::string path;
  std::array<std::int64_t, 3> version{};
  bool is_program = false;

  // An empty name, as the loader gives it, is the program's.
  static ModuleFile named(const std::string& name);
  auto operator<=>(const ModuleFile&) const = default;
};

// One thread at a time.
class Symbols {
 public:
  // At least one frame, and more where calls were inlined. `module` must outlive this object.
  const std::vector<Frame>& frames_at(const ModuleFile& module, std::uint64_t offset);

 private:
  struct Tables {
    const ModuleFile* module = nullptr;
    SymbolsMemory memory;
    void* state = nullptr;  // libbacktrace's, which lies in `memory`
  };
  Tables& tables_of(const ModuleFile& module);

  std::list<Tables> tables_;  // the last used first
  std::unordered_map<const ModuleFile*, std::unordered_map<std::uint64_t, std::vector<Frame>>>
      known_;
};

}  // namespace cudapool
