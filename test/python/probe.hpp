#pragma once

#pragma GCC visibility push(default)
extern "C" {

// As CUDAPOOL_FRAMEWORKS=off, if it is the first call.
void probe_turn_off();
// Stores the site of the caller's Python frames, and returns how many locks that took.
int probe_site(unsigned* site);
// A line for each frame: its function, file and line, with tabs between.
const char* probe_frames(unsigned site);
bool probe_is_ending();
// The mean time that finding the caller's site takes.
double probe_nanoseconds(long calls);
}
#pragma GCC visibility pop
