#include "shim/observe/sites.hpp"

#include <chrono>

#include "profile/sites/libraries.hpp"
#include "shim/driver/issued_work.hpp"
#include "shim/observe/errand.hpp"
#include "shim/platform/start.hpp"

namespace cudapool {
namespace {

constexpr std::int64_t ns_per_ms = 1'000'000;

std::int64_t steady_ns() noexcept {
  return std::chrono::nanoseconds{std::chrono::steady_clock::now().time_since_epoch()}.count();
}

}  // namespace

Sites::Sites(Allocator& allocator, std::function<void()> save_report)
    : allocator_{allocator},
      mode_{allocator.options().stacks},
      start_ns_{steady_ns()},
      stacks_{allocator.options()},
      alerts_{allocator, stacks_, ledger_, std::move(save_report)} {}

Moment Sites::now() const noexcept {
  return {calls_.load(std::memory_order_relaxed), (steady_ns() - start_ns_) / ns_per_ms,
          issued_work.count()};
}

SiteId Sites::consider(const Source& source, Address address, Bytes bytes,
                       Interest interest) noexcept {
  constexpr std::int32_t least_skip = 512;
  Sampler& own = sampler();
  const bool is_due = own.skip <= 0 || own.tick_ms != allocator_.now_ms();
  SiteId site = SiteId::none;
  if (is_due || interest == Interest::growth || !own.suspects_refused) {
    calls_.fetch_add(own.counted - own.skip, std::memory_order_relaxed);
    const std::int64_t start = steady_ns();
    const auto purse =
        mode_ == Stacks::automatic ? budget_.purse_for(interest, start) : std::nullopt;
    if (purse || mode_ == Stacks::all) site = trace(source, address, bytes);
    if (site != SiteId::none && interest != Interest::ordinary) complete_peak(source);
    if (purse) budget_.charge(*purse, start, steady_ns() - start);

    const bool refused = !purse && mode_ != Stacks::all;
    own.suspects_refused = refused && interest != Interest::ordinary;
    // A size that is too common to trace must not use up the purse of the rare ones.
    if (refused && is_wanted(bytes)) wanted_[slot_of(bytes)].store(0, std::memory_order_relaxed);
    if (is_due) {
      // The clock's low bits keep the samples from locking on to one place in a loop.
      own.skip = refused ? least_skip + static_cast<std::int32_t>(start % (least_skip - 1)) : 0;
      own.tick_ms = allocator_.now_ms();
    }
    own.counted = own.skip;
  }
  if (interest != Interest::ordinary && mode_ != Stacks::off && alerts_.is_due(source)) {
    alerts_.check_room(source.device, now());
  }
  return site;
}

// The call that makes one takes longer than its stack does.
SiteId Sites::made(const Source& source, Address address, Bytes bytes, SiteId site,
                   bool routine) noexcept {
  if (mode_ == Stacks::off) return SiteId::none;
  if ((routine || pytorch::AllocatorCall::under_way()) && site == SiteId::none)
    return allocated(source, address, bytes, false);
  calls_.fetch_add(1, std::memory_order_relaxed);
  site = trace(source, address, bytes, site);
  if (alerts_.is_due(source)) alerts_.check_room(source.device, now());
  return site;
}

[[gnu::noinline]] SiteId Sites::spilled(const Source& source, Address address,
                                        Bytes bytes) noexcept {
  const SiteId site = made(source, address, bytes, SiteId::none, false);
  alerts_.spilled(source, bytes, pytorch::AllocatorCall::under_way() ? site_of_tensor() : site);
  return site;
}

SiteId Sites::for_pytorch(const Source& source, Address address, Bytes bytes) noexcept try {
  if (pytorch_site_.load() == SiteId::none)
    run_errand([&] { pytorch_site_.store(stacks_.pytorch_site()); });
  const SiteId site = pytorch_site_.load();
  if (site == SiteId::none) return site;
  ledger_.allocated(site, where_of(source), bytes, [this] { return now(); });
  allocator_.set_site(address, site);
  return site;
} catch (const std::bad_alloc&) {
  return SiteId::none;
}

[[gnu::hot]] SiteId Sites::site_of_tensor() noexcept {
  if (mode_ == Stacks::off) return SiteId::none;
  const SiteId own = stacks_.capture_python();
  if (!pytorch::is_backward_thread()) {
    last_python_site_.store(own, std::memory_order_relaxed);
    return own;
  }
  // The pass begins by making a tensor, on the thread that then waits for it.
  const SiteId python =
      own != SiteId::none ? own : last_python_site_.load(std::memory_order_relaxed);
  [[gnu::tls_model("initial-exec")]] static constinit thread_local std::pair<SiteId, SiteId> last{};
  if (last.first != python || last.second == SiteId::none) {
    run_errand([&] { last = {python, stacks_.backward_site(python, own != SiteId::none)}; });
  }
  return last.second;
}

[[gnu::hot]] SiteId Sites::tensor_made(const Source& source, Address address, Bytes bytes,
                                       SiteId site) noexcept try {
  alerts_.tensor_made(site);
  if (site == SiteId::none) return allocated(source, address, bytes, false);
  calls_.fetch_add(1, std::memory_order_relaxed);
  ledger_.allocated(site, where_of(source), bytes, [this] { return now(); });
  if (source.account.peak_unrecorded() && alerts_.is_due(source))
    alerts_.check_room(source.device, now());
  return site;
} catch (const std::bad_alloc&) {
  allocator_.set_site(address, SiteId::none);
  return SiteId::none;
}

void Sites::failed(const Source& source, Bytes bytes) noexcept {
  const SiteId site = pytorch::AllocatorCall::under_way() ? site_of_tensor() : SiteId::none;
  alerts_.failed(source, bytes, site, now());
}

void Sites::tensor_failed(const Source& source, Bytes bytes) noexcept {
  alerts_.tensor_failed(source, bytes, site_of_tensor(), now());
}

[[gnu::hot]] [[gnu::noinline]] void Sites::freed_at_site(const Source& source,
                                                         const Record& record) noexcept {
  if (allocator_.options().frameworks && python_is_ending()) ledger_.note_shutdown(now());
  ledger_.freed(record.site, where_of(source), record.requested);
}

void Sites::card_changed(Device& device, const Parts& parts, bool is_peak) noexcept {
  if (is_peak) ledger_.note_card_peak(device.ordinal());
  alerts_.check_parts(device, parts);
}

SiteId Sites::trace(const Source& source, Address address, Bytes bytes, SiteId site) noexcept {
  SiteId traced = SiteId::none;
  run_errand([&] {
    if (site == SiteId::none) site = stacks_.capture();
    if (site == SiteId::none) return;
    ledger_.allocated(site, where_of(source), bytes, [this] { return now(); });
    allocator_.set_site(address, site);
    traced = site;
  });
  return traced;
}

// A report may have read the peak that a block made before the block had its site.
void Sites::complete_peak(const Source& source) noexcept {
  const Account& account = source.account;
  if (!account.peak_unrecorded() && account.live() >= account.peak()) {
    ledger_.note_peak(where_of(source));
  }
}

void Sites::dropping(const Source& source) noexcept {
  const auto drop = [&](Address, const Record& record, const Source& owner) {
    if (&owner == &source && record.site != SiteId::none) {
      ledger_.dropped(record.site, where_of(source), record.requested);
    }
  };
  allocator_.for_each_live(std::cref(drop));
}

void Sites::peak(Device& device, Kind kind) noexcept {
  ledger_.note_peak({device.ordinal(), kind});
}

void Sites::tick() noexcept {
  run_errand([&] {
    alerts_.tick(now());
    if (mode_ == Stacks::automatic) find_wanted_sizes();
  });
}

// Walking the blocks holds up their arena, so it is done only when more is untraced than ever.
void Sites::find_wanted_sizes() {
  constexpr std::int64_t survey_period_ms = 1000;
  const std::int64_t now_ms = allocator_.now_ms();
  if (now_ms < next_survey_ms_) return;
  next_survey_ms_ = now_ms + survey_period_ms;
  Bytes untraced = 0;
  for (Device& device : allocator_.devices()) {
    for (const Kind kind : all_kinds) {
      untraced += device.account(kind).live();
    }
  }
  for (const Holding& holding : ledger_.holdings(now())) {
    untraced = minus_or_zero(untraced, holding.bytes);
  }
  // The allocator's clock is a period old, so a block from an earlier second has lived that long.
  const auto second = static_cast<std::uint32_t>(now_ms / 1000);
  if (untraced <= untraced_at_survey_ || second == surveyed_seconds_) return;

  // In each slot the sizes vote with their bytes, which finds one that has the majority.
  struct Vote {
    Bytes size = 0;
    Bytes lead = 0;
  };
  std::array<Vote, 1U << wanted_bits> votes{};
  allocator_.for_each_live([&](Address, const Record& record, const Source&) {
    const bool is_new_survivor = record.second >= surveyed_seconds_ && record.second < second;
    if (record.site != SiteId::none || !is_new_survivor) return;
    const Bytes size = record.requested;
    Vote& vote = votes[slot_of(size)];
    if (vote.size == size) {
      vote.lead += size;
    } else {
      vote = vote.lead >= size ? Vote{vote.size, vote.lead - size} : Vote{size, size - vote.lead};
    }
  });
  for (std::size_t slot = 0; slot < votes.size(); ++slot) {
    if (votes[slot].lead != 0) wanted_[slot].store(votes[slot].size, std::memory_order_relaxed);
  }
  untraced_at_survey_ = untraced;
  surveyed_seconds_ = second;
}

std::string_view Sites::library_at(SiteId site) {
  const auto [known, is_new] = libraries_.try_emplace(site);
  if (is_new) known->second = library_of(stacks_.modules_of(site));
  return known->second;
}

void Sites::add_to(Report& report) {
  report.seconds = seconds_since_start();
  for (GpuReport& gpu : report.gpus) {
    gpu.libraries = by_library(ledger_.at_card_peak(gpu.device),
                               [this](const Holding& holding) { return library_at(holding.site); });
  }
  add_leaks(report, ledger_, now(), report.complete, stacks_.describer());
  if (stacks_.caches().jax_preallocates()) mark_jax_preallocation(report);
  alerts_.add_to(report);
  CallStacks::add_notes(report);
}

}  // namespace cudapool
