// A process's place in a parallel job.
#pragma once

#include <optional>
#include <string>

namespace cudapool {

struct JobPlace {
  std::optional<int> rank;
  std::optional<int> ranks;  // in the whole job
};

// From the variables that MPI, Slurm and the launchers of distributed training set.
JobPlace find_job_place(char** environment);
// From those of Slurm, PBS, LSF, Flux and Grid Engine.
std::optional<std::string> find_job_id(char** environment);

}  // namespace cudapool
