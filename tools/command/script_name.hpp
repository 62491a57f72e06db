// What a command line runs, without its other arguments.
#pragma once

#include <string>
#include <vector>

namespace cudapool {

// Such as "./solver", "python train.py" or "python -m vllm".
std::string program_and_script(const std::vector<std::string>& command);

}  // namespace cudapool
