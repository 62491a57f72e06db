// A path through Python's objects, as its user would write it.
#pragma once

#include "shim/census/heap_walk.hpp"

namespace cudapool::census {

// The user knows such an object as a whole. What lies inside it has the program's values as keys.
bool is_opaque(Object object);

// Such as "self.outputs in Trainer.step(), a list of 200". The only texts of the program's in it
// are names and keys. `leaf` is one of the tensors beneath the node.
std::string path_to(const HeapWalk& walk, HeapWalk::Index node, HeapWalk::Index leaf);

}  // namespace cudapool::census
