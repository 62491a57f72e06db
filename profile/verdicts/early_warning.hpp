// When growth is no longer a warm-up. `room` is what the program can still allocate on the card.
#pragma once

#include "profile/verdicts/occupancy.hpp"

namespace cudapool {

bool will_fill(const Occupancy& occupancy, Bytes room);

// One line.
std::string growth_warning(int device, Bytes live, Bytes room, const Occupancy& occupancy);

// These two are empty unless there is cause to warn.
// What the limit can't bind has taken the process well past it.
std::string limit_warning(int device, const Parts& parts, Bytes limit);
std::string unexplained_warning(int device, const Parts& parts);

}  // namespace cudapool
