// Whether the name of a flag, a variable, a header or a key of JSON says that its value is secret.
#pragma once

#include <string_view>

namespace cudapool {

bool names_a_secret(std::string_view name, std::string_view value);

// In a URL's query, more names do.
bool names_a_secret_in_a_url(std::string_view name, std::string_view value);

}  // namespace cudapool
