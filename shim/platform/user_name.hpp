// The name of the user that this process runs as.
#pragma once

#include <string>

namespace cudapool {

// The first call asks the name service, which may load libraries and wait for a server, so hold no
// lock. It gives the user's number until that call has returned, and if the user has no name here.
std::string own_user_name();

}  // namespace cudapool
