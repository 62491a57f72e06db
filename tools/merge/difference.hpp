// What grew between an earlier report and a later one.
#pragma once

#include "report/text/text.hpp"

namespace cudapool {

// For one kind of memory, over all cards: two runs need not have had the same ones.
struct KindChange {
  Kind kind = Kind::device;
  Figures before;
  Figures after;
};

struct Difference {
  std::vector<KindChange> kinds;
  std::vector<Leak> sites;  // the bytes and blocks that each gained, largest first
  Bytes grown_bytes = 0;    // of what counts as leaked
  std::vector<std::string> notes;
};

Difference difference_between(const Report& earlier, const Report& later);

std::string to_text(const Difference& difference, TextStyle style);
std::string to_json(const Difference& difference);

}  // namespace cudapool
