// A process's place in a parallel job.
#pragma once

#include <optional>

namespace cudapool {

struct JobPlace {
  std::optional<int> rank;
  std::optional<int> ranks;  // in the whole job
};

// From the variables that MPI launchers, Slurm and torchrun set.
JobPlace find_job_place(char** environment);

}  // namespace cudapool
