// When growth is no longer a warm-up. `room` is what the program can still allocate on the card.
#pragma once

#include "profile/sites/trend.hpp"
#include "profile/verdicts/occupancy.hpp"

namespace cudapool {

// By the clock. The longer a rise has lasted, the further ahead it is believed.
bool will_fill(const Rise& rise, Bytes room);

// By the sites alone, for a leak that outruns the clock.
bool will_fill(const Occupancy& occupancy, Bytes room);

// One line.
std::string growth_warning(int device, Bytes live, Bytes room, const std::optional<Rise>& rise);

// These two are empty unless there is cause to warn.
// What the limit can't bind has taken the process well past it.
std::string limit_warning(int device, const Parts& parts, Bytes limit);
std::string unexplained_warning(int device, const Parts& parts);

}  // namespace cudapool
