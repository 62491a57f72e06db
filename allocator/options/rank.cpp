#include "allocator/options/rank.hpp"

#include <array>
#include <charconv>

#include "allocator/options/environment.hpp"

namespace cudapool {
namespace {

struct RankVariables {
  std::string_view present;  // tells that this launcher started the process
  std::string_view rank;
  std::string_view ranks;
};

// Launchers nest (srun may start mpirun), so the innermost comes first. RANK is so plain a
// name that, with no LOCAL_RANK beside it, it counts last.
constexpr std::array<RankVariables, 7> rank_variables{{
    {"LOCAL_RANK", "RANK", "WORLD_SIZE"},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"},
    {"PMI_RANK", "PMI_RANK", "PMI_SIZE"},
    {"PMIX_RANK", "PMIX_RANK", "SLURM_STEP_NUM_TASKS"},
    {"SLURM_PROCID", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
    {"RANK", "RANK", "WORLD_SIZE"},
}};

std::optional<int> count_in_variable(char** environment, std::string_view name) {
  const std::string_view text = find_variable(environment, name).value_or("");
  int count = -1;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), count).ptr;
  if (count < 0 || end != text.data() + text.size()) return {};
  return count;
}

}  // namespace

JobPlace find_job_place(char** environment) {
  for (const RankVariables& names : rank_variables) {
    if (!find_variable(environment, names.present)) continue;
    if (const auto rank = count_in_variable(environment, names.rank))
      return {rank, count_in_variable(environment, names.ranks)};
  }
  return {};
}

std::optional<std::string> find_job_id(char** environment) {
  for (const std::string_view name :
       {"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "FLUX_JOB_ID", "JOB_ID"}) {
    // Other programs use so plain a name too.
    if (name == "JOB_ID" && !find_variable(environment, "SGE_ROOT")) continue;
    const std::string_view id = find_variable(environment, name).value_or("");
    if (!id.empty()) return std::string{id};
  }
  return std::nullopt;
}

}  // namespace cudapool
