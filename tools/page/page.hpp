// A report, and the history of its trace if it has one, as one HTML file that works offline.
#pragma once

#include "tools/page/history.hpp"

namespace cudapool {

struct PageContent {
  std::string title;
  Report report;
  // Both or neither.
  const History* history = nullptr;
  const TraceFacts* facts = nullptr;
  // Of a job of several processes: their table, with its heading, and the name of one.
  std::vector<std::vector<std::string>> processes{};
  std::string first_to_fail{};
};

std::string to_html(PageContent content);

}  // namespace cudapool
