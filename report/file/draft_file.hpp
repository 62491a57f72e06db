// A file is replaced by writing a draft beside it, and renaming that. The library and the command
// both do so.
#pragma once

#include <string>

namespace cudapool {

// A pipe or a device. /dev/stdout and its like count even when they lead to a plain file, which
// others are writing too.
bool names_a_stream(const std::string& path);

// Renaming over a symbolic link would replace the link. What it leads to need not exist.
std::string with_links_followed(std::string path);

// Creates `draft` for reading and writing. At no moment can it be read by more users than the file
// at `path`, if there is one. Returns the descriptor, or -1 with errno set.
int open_draft(const std::string& draft, const std::string& path);

// Gives the draft the owner, group, mode and access list of the file at `path`, if there is one.
// Where it cannot have them all, it has fewer permissions.
void copy_permissions(const std::string& path, int draft);

}  // namespace cudapool
