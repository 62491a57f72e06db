#pragma once

#include "report/diagnosis/advice.hpp"

namespace cudapool {

class Process;

// What decides whether a piece of advice would work in this process.
Circumstances circumstances_of(Process& process);

}  // namespace cudapool
