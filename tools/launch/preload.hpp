// The environment of a program that runs with the library, or without.
#pragma once

#include <map>
#include <string>

namespace cudapool {

using Environment = std::map<std::string, std::string>;

std::string own_executable();
// The library that belongs to this command: beside it, in a build tree or installed. Throws if
// there is none.
std::string find_library();

// This process's environment, with any copy of the library taken out of LD_PRELOAD.
Environment bare_environment();
// That with `settings`, and with the library after whatever LD_PRELOAD already holds.
Environment pooled_environment(const Environment& settings);

}  // namespace cudapool
