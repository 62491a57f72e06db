#include "profile/verdicts/health.hpp"

#include "profile/findings/totals.hpp"
#include "profile/findings/units.hpp"

namespace cudapool {

std::string blind_spot(const Run& run, const Findings& findings, std::string_view settings,
                       Bytes tolerance) {
  constexpr double least_share_with_site = 0.9;
  if (run.partial) return "the trace covers only a part of the run";
  if (settings.find("STACKS=off") != std::string_view::npos)
    return "CUDAPOOL_STACKS=off gave no block a call site";
  if (untraced_bytes(findings) <= tolerance || share_with_site(findings) >= least_share_with_site)
    return {};
  return format_bytes(untraced_bytes(findings)) +
         " of what is held has no call site; run it with CUDAPOOL_STACKS=all";
}

bool is_healthy(const Run& run, const Findings& findings, std::string_view settings) {
  const auto has_spilled = [](const GpuReport& gpu) { return gpu.spill.peak_bytes != 0; };
  const auto& failure = findings.last_failure;
  return holds_anything(findings) && blind_spot(run, findings, settings, 1_MiB).empty() &&
         growing_bytes(findings) == 0 && findings.warnings.empty() &&
         (failure ? failure->recovered : failures_in(findings) == 0) &&
         findings.bad_frees.empty() && findings.bad_copies.empty() &&
         std::ranges::none_of(findings.gpus, has_spilled) &&
         (leaked_bytes(findings) == 0 || !findings.frameworks.empty());
}

}  // namespace cudapool
