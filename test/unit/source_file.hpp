// Files of the checkout that tests compare with.
#pragma once

#include <fstream>
#include <sstream>
#include <string>

namespace cudapool {

inline std::string contents_of(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

inline std::string source_file(const std::string& path) {
  return contents_of(SOURCE_ROOT "/" + path);
}

inline bool contains(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

}  // namespace cudapool
