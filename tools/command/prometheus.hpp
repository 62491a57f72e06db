// The figures of running processes in Prometheus's text format.
#pragma once

#include "report/model/report.hpp"

namespace cudapool {

std::string to_prometheus(const std::vector<Report>& processes);

}  // namespace cudapool
