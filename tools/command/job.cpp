#include "tools/command/job.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "report/diagnosis/leaks.hpp"
#include "report/totals.hpp"
#include "report/units.hpp"

namespace cudapool {
namespace {

bool is_on_a_gpu(const PoolReport& pool) { return pool.figures.kind != Kind::pinned; }

// The first process's report, with what belongs to one process alone taken out or summed.
Report sum_of_headings(const std::vector<Report>& reports) {
  Report sum;
  sum.complete = true;
  sum.command = reports.front().command;
  sum.settings = reports.front().settings;
  sum.watching_only = reports.front().watching_only;
  for (const Report& report : reports) {
    sum.complete = sum.complete && report.complete;
    sum.partial = sum.partial || report.partial;
    sum.unlisted_bytes += report.unlisted_bytes;
    sum.ranks = std::max(sum.ranks, report.ranks);
    sum.seconds = std::max(sum.seconds, report.seconds);
    sum.allocating_seconds += report.allocating_seconds;
    sum.waiting_seconds += report.waiting_seconds;
    sum.suppressed_bytes += report.suppressed_bytes;
    sum.suppressed_blocks += report.suppressed_blocks;
    if (!sum.last_failure) sum.last_failure = report.last_failure;
  }
  if (sum.partial) sum.notes.push_back(partial_note("Some of these traces are", sum));
  return sum;
}

// Holes cannot be added up: each sum has those of the process with the highest peak in it.
std::vector<PoolReport> sum_of_pools_by_card(const std::vector<Report>& reports) {
  struct Sum {
    PoolReport pool;
    Bytes highest_peak = 0;
  };
  std::map<std::pair<std::string, Kind>, Sum> sums;
  for (const Report& report : reports) {
    for (const PoolReport& pool : report.pools) {
      const Figures& figures = pool.figures;
      const auto [entry, is_new] = sums.try_emplace({card_key(report, pool), figures.kind},
                                                    Sum{pool, figures.peak_live_bytes});
      if (is_new) continue;
      Sum& sum = entry->second;
      add_figures(sum.pool.figures, figures);
      if (figures.peak_live_bytes <= sum.highest_peak) continue;
      sum.highest_peak = figures.peak_live_bytes;
      sum.pool.figures.at_peak = figures.at_peak;
      sum.pool.figures.at_exit = figures.at_exit;
    }
  }
  std::vector<PoolReport> pools;
  pools.reserve(sums.size());
  for (auto& entry : sums) pools.push_back(std::move(entry.second.pool));
  return pools;
}

std::vector<JobCard> cards_of(const std::vector<Report>& reports) {
  std::vector<JobCard> cards;
  std::map<std::string, std::size_t> places;
  for (const Report& report : reports) {
    std::set<std::size_t> used;
    for (const PoolReport& pool : report.pools) {
      if (!is_on_a_gpu(pool)) continue;
      const std::size_t place = places.emplace(card_key(report, pool), cards.size()).first->second;
      if (place == cards.size())
        cards.push_back({pool.gpu_uuid, pool.gpu_name, report.host, 0, {}});
      add_figures(cards[place].figures, pool.figures);
      if (used.insert(place).second) ++cards[place].processes;
    }
  }
  return cards;
}

void merge_leaks(Job& job) {
  struct Site {
    Leak leak;
    std::set<const Report*> processes;
  };
  std::map<std::string, Site> by_key;
  for (const Report& report : job.reports) {
    for (const Leak& leak : report.leaks) {
      const auto [entry, is_new] = by_key.try_emplace(site_key(leak), Site{leak, {}});
      Site& site = entry->second;
      site.processes.insert(&report);
      if (!is_new) add_leak(site.leak, leak);
    }
  }
  std::multimap<Bytes, const Site*, std::greater<>> by_size;
  for (const auto& entry : by_key) by_size.emplace(entry.second.leak.bytes, &entry.second);
  for (const auto& entry : by_size) {
    job.sum.leaks.push_back(entry.second->leak);
    job.processes_at_leak.push_back(entry.second->processes.size());
  }
}

std::vector<int> ranks_missing_from(const Job& job) {
  // Beyond any real job; a damaged report must not ask for gigabytes.
  constexpr int most_ranks = 1'000'000;
  std::set<int> present;
  for (const Report& report : job.reports) {
    if (report.rank) present.insert(*report.rank);
  }
  if (present.empty()) return {};
  const int end = std::min(std::max(job.sum.ranks.value_or(0), *present.rbegin()), most_ranks);
  std::vector<int> missing;
  for (int rank = 0; rank < end; ++rank) {
    if (!present.contains(rank)) missing.push_back(rank);
  }
  return missing;
}

}  // namespace

std::string partial_note(const std::string& subject, const Report& report) {
  const std::string unlisted =
      ", and leave out " + format_bytes(report.unlisted_bytes) + " in small blocks";
  return subject + " partial: the figures cover only a part of the run" +
         (report.unlisted_bytes != 0 ? unlisted : "") + ".";
}

Figures sum_on_gpus(const Report& report) {
  Figures sum;
  for (const PoolReport& pool : report.pools) {
    if (is_on_a_gpu(pool)) add_figures(sum, pool.figures);
  }
  return sum;
}

std::string card_key(const Report& report, const PoolReport& pool) {
  return pool.gpu_uuid.empty() ? report.host + '\0' + std::to_string(pool.device) : pool.gpu_uuid;
}

Job merge_reports(std::vector<Report> reports) {
  Job job;
  if (reports.empty()) return job;
  std::stable_sort(reports.begin(), reports.end(), [](const Report& a, const Report& b) {
    return std::tie(a.rank, a.host, a.pid) < std::tie(b.rank, b.host, b.pid);
  });
  job.reports = std::move(reports);
  if (job.reports.size() == 1) {
    job.sum = job.reports.front();
    return job;
  }
  job.sum = sum_of_headings(job.reports);
  job.sum.pools = sum_of_pools_by_card(job.reports);
  job.cards = cards_of(job.reports);
  merge_leaks(job);
  job.missing_ranks = ranks_missing_from(job);
  const auto worst = std::max_element(
      job.reports.begin(), job.reports.end(), [](const Report& a, const Report& b) {
        return sum_on_gpus(a).peak_live_bytes < sum_on_gpus(b).peak_live_bytes;
      });
  job.worst = worst - job.reports.begin();
  job.sum.advice = worst->advice;
  return job;
}

}  // namespace cudapool
