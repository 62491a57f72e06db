// Puts *** in place of what looks like a credential. A command line passes through here wherever it
// enters cudapool: from the kernel, from a JSON report and from a trace.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cudapool {

std::vector<std::string> without_secrets(const std::vector<std::string>& command);

// For a message. Whatever is secret in `command` goes too, however the message came to quote it.
std::string message_without_secrets(std::string_view message,
                                    const std::vector<std::string>& command = {});

}  // namespace cudapool
