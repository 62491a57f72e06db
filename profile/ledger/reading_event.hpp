// A Reading in the fields of an Event.
#pragma once

#include "profile/accounts/card_use.hpp"
#include "profile/ledger/event.hpp"

namespace cudapool {

inline Event reading_event(int device, const Reading& reading) {
  return {.action = Action::reading,
          .flags = reading.has_nvml ? Event::nvml : Event::Flag{},
          .device = device,
          .stream = reading.driver_pools,
          .context = reading.managed,
          .bytes = reading.unexplained};
}

inline Reading reading_in(const Event& event) {
  return {event.stream, event.context, event.bytes, event.has(Event::nvml)};
}

}  // namespace cudapool
