// The facts of a failed allocation, for a live run and a replay alike.
#pragma once

#include "profile/accounts/card_use.hpp"
#include "profile/verdicts/occupancy.hpp"

namespace cudapool {

PostMortem failure_in(const Source& source, Bytes bytes);
// Asks the card what else is on it.
void add_card(PostMortem& failure, const Source& source, const Reading& reading);
// What competes with the request. These two come after the card, if that is known.
void add_blocks(PostMortem& failure, Device& device, Survey& survey);
void add_sites(PostMortem& failure, const std::vector<Holding>& holdings, bool has_tensors,
               const DescribeSite& describe);

}  // namespace cudapool
