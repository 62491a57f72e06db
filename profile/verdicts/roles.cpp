#include "profile/verdicts/roles.hpp"

#include "profile/findings/units.hpp"

namespace cudapool {
namespace {

Role role_at(const SiteDescription& site, const SiteCensus& census) {
  if (census.role != Role::unknown) return census.role;
  // A checkpoint that is loaded and kept has the frames of weights, and belongs to no model.
  const bool is_state = site.role == Role::weights || site.role == Role::optimizer;
  return is_state && !census.kept_by.empty() ? Role::other : site.role;
}

}  // namespace

Roles roles_of(const std::vector<Holding>& holdings, Bytes tensor_bytes,
               const DescribeSite& describe, const Census& census) {
  Roles roles;
  for (const Holding& holding : holdings) {
    if (!traits_of(holding.where.kind).is_nested()) continue;
    const Role role = role_at(describe(holding.site), census.of(holding.site));
    if (role != Role::unknown) roles[role] += holding.bytes;
  }
  if (roles.total() != 0) roles[Role::other] += minus_or_zero(tensor_bytes, roles.total());
  return roles;
}

std::string remedy_for(const Roles& roles, Bytes missing, bool has_graph) {
  const auto largest = std::ranges::max_element(roles.bytes);
  const auto role = static_cast<Role>(largest - roles.bytes.begin());
  if (*largest <= missing || role == Role::other) return {};
  const std::string share =
      format_share(static_cast<double>(*largest) / static_cast<double>(roles.total())) +
      " of the tensors. ";
  if (role == Role::weights)
    return "Weights are " + share + "Try a lower precision, such as bfloat16.";
  if (role == Role::optimizer) {
    return "The optimizer's state is " + share +
           "Try sharding it over several GPUs, or a lower precision.";
  }
  if (role == Role::activations) {
    return "Activations are " + share + "Try half the batch" +
           (has_graph ? ", gradient checkpointing, or torch.no_grad() if it isn't training." : ".");
  }
  // The gradients of the weights are no larger than the weights, so these are of activations.
  return "Gradients are " + share +
         (*largest / 2 > roles[Role::weights] ? "Try half the batch."
                                              : "Try a lower precision, such as bfloat16.");
}

}  // namespace cudapool
