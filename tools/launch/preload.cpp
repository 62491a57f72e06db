#include "tools/launch/preload.hpp"

#include <sys/auxv.h>
#include <unistd.h>

#include <filesystem>
#include <stdexcept>

#include "allocator/options/spelling.hpp"

namespace cudapool {
namespace {

constexpr const char* library_name = "libcudapool.so";

void append_to_list(std::string& list, const std::string& entry) {
  list += (list.empty() ? "" : ":") + entry;
}

}  // namespace

// Unlike /proc/self/exe, this is there in a container with no /proc.
std::string own_executable() {
  return std::filesystem::weakly_canonical(reinterpret_cast<const char*>(getauxval(AT_EXECFN)));
}

std::string find_library() {
  const auto folder = std::filesystem::path(own_executable()).parent_path();
  std::vector<std::string> tried;
  for (const char* place : {".", "../shim", CUDAPOOL_LIBDIR_FROM_BINDIR, "../lib"}) {
    const std::string path = (folder / place / library_name).lexically_normal();
    if (access(path.c_str(), R_OK) == 0) return path;
    if (tried.empty() || tried.back() != path) tried.push_back(path);
  }
  throw std::runtime_error("cannot find the library; looked for " + join(tried, ", "));
}

Environment bare_environment() {
  Environment environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string assignment = *entry;
    if (const std::size_t equals = assignment.find('='); equals != std::string::npos)
      environment.emplace(assignment.substr(0, equals), assignment.substr(equals + 1));
  }
  auto preload = environment.extract("LD_PRELOAD");
  if (!preload) return environment;
  for (const std::string_view entry : split(preload.mapped(), ": ")) {
    if (!entry.substr(entry.rfind('/') + 1).starts_with(library_name))
      append_to_list(environment["LD_PRELOAD"], std::string(entry));
  }
  return environment;
}

Environment pooled_environment(const Environment& settings) {
  Environment environment = bare_environment();
  for (const auto& [name, value] : settings) environment[name] = value;

  std::string library = find_library();
  if (library.find(':') != std::string::npos)
    throw std::runtime_error("the loader cannot preload a path with a colon in it: " + library);
  // The loader splits LD_PRELOAD at spaces too, but not its search path.
  if (library.find(' ') != std::string::npos) {
    append_to_list(environment["LD_LIBRARY_PATH"], library.substr(0, library.rfind('/')));
    library = library_name;
  }
  // Last, because a sanitizer's runtime must stay first.
  append_to_list(environment["LD_PRELOAD"], library);
  return environment;
}

}  // namespace cudapool
