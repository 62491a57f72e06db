// Cases that spoil or end their process run in a fresh copy of this program.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace conformance {

// Set in a child, to the name of the case that it runs.
constexpr const char* child_variable = "CONFORMANCE_CHILD";

// Runs a program, checks how it ends and returns all that it printed. Each `NAME=value` of
// `environment` replaces the inherited one.
std::string run_program(std::vector<std::string> command, std::vector<std::string> environment,
                        int expected_status = 0);

// The same for the named case of this program.
std::string run_in_child(const std::string& name, std::vector<std::string> environment = {},
                         int expected_status = 0);

// True in the child, which goes on with the case. The parent waits for that and gets false.
bool in_own_process(int expected_status = 0, std::vector<std::string> environment = {});

// The child's exit status, or 128 plus the signal that ended it.
int wait_for(pid_t child);

}  // namespace conformance
