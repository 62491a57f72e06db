// The facts of a failed allocation, for a live run and a replay alike.
#pragma once

#include "allocator/pool/survey.hpp"
#include "report/diagnosis/leaks.hpp"

namespace cudapool {

// With what the pools that share the source's memory hold.
PostMortem failure_in(const Source& source, Bytes bytes, Survey& survey);
// Asks the card what else is on it.
void add_card(PostMortem& failure, const Source& source);
void add_sites(PostMortem& failure, const std::vector<Holding>& holdings,
               const DescribeSite& describe);

}  // namespace cudapool
