#include "shim/observe/alerts.hpp"

#include "profile/findings/units.hpp"
#include "profile/verdicts/early_warning.hpp"
#include "report/text/sections.hpp"
#include "shim/observe/errand.hpp"
#include "shim/platform/standard_error.hpp"
#include "shim/state/gpu.hpp"

namespace cudapool {

Alerts::Alerts(Allocator& allocator, CallStacks& stacks, Ledger& ledger,
               std::function<void()> save_report)
    : allocator_{allocator},
      stacks_{stacks},
      ledger_{ledger},
      save_report_{std::move(save_report)} {}

void Alerts::tell(const std::string& lines) const {
  if (!allocator_.options().report.empty()) write_to_stderr(lines);
}

SiteId Alerts::own_site() {
  return allocator_.options().stacks != Stacks::off ? stacks_.capture() : SiteId::none;
}

Bytes Alerts::room_on(Device& device) {
  return device.budget().room() + ledger_.survey().idle_bytes(device.budget()) +
         idle_between_tensors(device);
}

Occupancy Alerts::occupancy_on(Device& device) {
  // The blocks aren't counted, since a warning lists only sites.
  return occupancy_of(ledger_.holdings(), tightest(device), live_on(device), 0,
                      stacks_.describer());
}

void Alerts::look_at_room(Device& device) noexcept {
  constexpr Bytes checks_per_card = 256;
  run_errand([&] {
    const Bytes live = live_on(device);
    next_check_[slot_of(device)].store(live + device.budget().capacity() / checks_per_card);
    // Judging the sites reads symbols, which a program with room to spare should not wait for.
    const Bytes room = room_on(device);
    if (room > live / 2) return;
    if (const Occupancy occupancy = occupancy_on(device); will_fill(occupancy, room)) {
      warn(device, occupancy, std::nullopt);
    }
  });
}

void Alerts::check_parts(Device& device, const Parts& parts) noexcept {
  const Bytes limit = device.budget().limit();
  if (parts.total() <= limit && parts[Part::unexplained] == 0) return;
  run_errand([&] {
    const auto warn_once = [&](bool Watched::*warned, const std::string& warning) {
      std::unique_lock guard{mutex_};
      if (warning.empty() || std::exchange(watched_[device.ordinal()].*warned, true)) return;
      warnings_.push_back(warning);
      guard.unlock();
      tell("cudapool: warning: " + warning + "\n");
    };
    warn_once(&Watched::warned_of_limit, limit_warning(device.ordinal(), parts, limit));
    warn_once(&Watched::warned_of_unexplained, unexplained_warning(device.ordinal(), parts));
  });
}

void Alerts::follow_trends() {
  for (Device& device : allocator_.devices()) {
    Bytes live = live_on(device);
    // After memory has been freed, the next climb is checked from there.
    std::atomic<Bytes>& next_check = next_check_[slot_of(device)];
    if (live < next_check.load() / 2) next_check.store(live);
    if (!allocator_.options().suppress.empty()) {
      for (const Holding& holding : occupancy_on(device).holdings) {
        if (stacks_.describe(holding.site).suppressed) live = minus_or_zero(live, holding.bytes);
      }
    }
    std::unique_lock guard{mutex_};
    Watched& watched = watched_[device.ordinal()];
    const std::optional<Rise> rise =
        watched.warned ? std::nullopt : watched.trend.add(ledger_.now().ms, live);
    guard.unlock();
    if (rise && will_fill(*rise, room_on(device))) warn(device, occupancy_on(device), rise);
  }
}

void Alerts::warn(Device& device, const Occupancy& occupancy, const std::optional<Rise>& rise) {
  constexpr std::size_t most_sites = 5;
  const std::string warning =
      growth_warning(device.ordinal(), live_on(device), room_on(device), rise);
  std::vector<Leak> sites = by_line(occupancy.holdings, stacks_.describer());
  if (occupancy.growing_bytes != 0)
    std::erase_if(sites, [](const Leak& site) { return !site.growing; });
  Screen screen{{}};
  screen.line("cudapool: warning: " + warning);
  show_leak_sites(sites, screen, most_sites);
  {
    const std::lock_guard guard{mutex_};
    if (std::exchange(watched_[device.ordinal()].warned, true)) return;
    warnings_.push_back(warning);
  }
  tell(screen.text());
}

void Alerts::tick() {
  constexpr std::int64_t longest_recovery_ms = 500;
  std::unique_lock guard{mutex_};
  const bool is_overdue =
      unsettled_ && ledger_.now().ms - unsettled_->when_ms > longest_recovery_ms;
  guard.unlock();
  if (is_overdue) settle(false);
  follow_trends();
}

PostMortem Alerts::examine(const Source& source, Bytes bytes, SiteId site) {
  CardMeter& meter = Gpu::of(source.device).meter();
  meter.read(true);
  const Reading reading = meter.best_guess();
  Failure failure =
      ledger_.examine(source, bytes, site != SiteId::none ? site : own_site(), &reading);
  if (competes_for_card(source.kind)) failure.facts.neighbours = meter.neighbours();
  return post_mortem_of(failure, stacks_.describer());
}

// A program that probes, or that goes on regardless, fails with about the same memory live.
bool Alerts::is_worth_telling(const Source& source, std::int64_t now_ms) {
  constexpr Bytes levels = 8;
  const Bytes level = source.account.live() / (source.budget.total() / levels + 1);
  const Bytes subject = (level * kind_count + static_cast<Bytes>(source.kind)) * most_gpus;
  const std::lock_guard guard{mutex_};
  return throttle_.lets_through(subject + slot_of(source.device), now_ms);
}

void Alerts::tell_of(const PostMortem& failure) const {
  Screen screen{{}};
  show_post_mortem(failure, screen);
  tell(screen.text());
}

void Alerts::failed(const Source& source, Bytes bytes, SiteId site) noexcept {
  run_errand([&] {
    if (!is_worth_telling(source, ledger_.now().ms)) return;
    PostMortem failure = examine(source, bytes, site);
    tell_of(failure);
    {
      const std::lock_guard guard{mutex_};
      last_failure_ = std::move(failure);
    }
    save_report_();
  });
}

void Alerts::tensor_failed(const Source& source, Bytes bytes, SiteId site) noexcept {
  run_errand([&] {
    if (unsettled_site_.load() != site) settle(false);
    PostMortem failure = examine(source, bytes, site);
    {
      const std::lock_guard guard{mutex_};
      unsettled_ = Unsettled{std::move(failure), &source, ledger_.now().ms};
      unsettled_site_.store(site);
      unsettled_thread_.store(pthread_self());
    }
    save_report_();
  });
}

void Alerts::settle(bool has_recovered) {
  std::unique_lock guard{mutex_};
  unsettled_thread_.store(0);
  const std::optional<Unsettled> unsettled = std::exchange(unsettled_, std::nullopt);
  if (!unsettled || has_recovered) return;
  last_failure_ = unsettled->failure;
  guard.unlock();
  unsettled->source->account.failed();
  if (is_worth_telling(*unsettled->source, unsettled->when_ms)) tell_of(unsettled->failure);
}

void Alerts::settle_failure(bool has_recovered) noexcept {
  run_errand([&] { settle(has_recovered); });
}

// This line comes even with CUDAPOOL_REPORT=off: nothing else would explain the slowness.
void Alerts::spilled(const Source& source, Bytes bytes, SiteId site) noexcept {
  run_errand([&] {
    if (site == SiteId::none) site = own_site();
    const int device = source.device.ordinal();
    ledger_.enter(event_in(source, Action::spill, bytes, {}, site));
    if (has_spilled_.exchange(true)) return;
    say("GPU " + std::to_string(device) + " is full: a block of " + format_bytes(bytes) + " for " +
        site_name(stacks_.describe(site).frames) + " has spilled to host memory, which is slow");
  });
}

BadCall Alerts::described(const RefusalKey& key, const Refusal& refusal) {
  return {std::string{key.second}, refusal.count, stacks_.describe(key.first).frames,
          stacks_.describe(refusal.allocated_at).frames};
}

// Tells of each site once.
void Alerts::note_refusal(std::string_view problem, Refusal refusal) {
  constexpr std::size_t most_told = 10;
  constexpr std::size_t most_kept = 100;
  const RefusalKey key{own_site(), problem};
  {
    const std::lock_guard guard{mutex_};
    if (const auto known = refusals_.find(key); known != refusals_.end()) {
      ++known->second.count;
      return;
    }
    if (refusals_.size() < most_kept) refusals_.emplace(key, refusal);
    if (refusals_.size() > most_told) return;
  }
  Screen screen{{}};
  screen.line((refusal.is_copy ? "cudapool: bad copy: " : "cudapool: bad free: ") +
              bad_call_line(described(key, refusal)));
  tell(screen.text());
}

void Alerts::refused_reserve(const Device& device, Bytes bytes) noexcept {
  run_errand([&] {
    say("CUDAPOOL_SIZE: can't reserve " + format_bytes(bytes) + " on GPU " +
        std::to_string(device.ordinal()) + "; the pool grows on demand");
  });
}

void Alerts::refused_copy(Address address) noexcept {
  run_errand([&] {
    std::string_view problem = "a copy or memset of memory that is freed, or is in no block";
    Refusal refusal{SiteId::none, 1, true};
    allocator_.inspect(address, [&](const Block& block, const Source&) {
      refusal.allocated_at = block.record.tag;
      problem = "a copy or memset past the end of a block";
    });
    note_refusal(problem, refusal);
  });
}

void Alerts::refused_free(Address address) noexcept {
  run_errand([&] {
    std::string_view problem = "a double free, or a free of a pointer that CUDA never gave out";
    Refusal refusal{SiteId::none, 1};
    allocator_.inspect(address, [&](const Block& block, const Source& source) {
      refusal.allocated_at = block.record.tag;
      if (block.address() != address) {
        problem = "a free of a pointer into the middle of a block";
      } else if (source.traits().on_host()) {
        problem = "a free of pinned memory by a call for device memory";
      } else {
        problem = "a free of device memory by the call for pinned memory";
      }
    });
    note_refusal(problem, refusal);
  });
}

void Alerts::add_to(Findings& report) {
  std::unique_lock guard{mutex_};
  report.warnings = warnings_;
  report.last_failure = unsettled_ ? unsettled_->failure : last_failure_;
  const auto refusals = refusals_;
  guard.unlock();
  for (const auto& [key, refusal] : refusals) {
    (refusal.is_copy ? report.bad_copies : report.bad_frees).push_back(described(key, refusal));
  }
}

}  // namespace cudapool
