#include "shim/state/card_meter.hpp"

#include <unistd.h>

#include "shim/driver/scopes.hpp"

namespace cudapool {
namespace {

constexpr std::int64_t as_signed(Bytes bytes) { return static_cast<std::int64_t>(bytes); }

bool is_listed(const std::vector<CardUser>& users, unsigned pid) {
  return std::ranges::find(users, pid, &CardUser::pid) != users.end();
}

// The card's free memory also moves with other processes, and NVML's figure with whatever this one
// has taken unseen since the last reading. So the smaller counts, where the two can both be right.
std::int64_t agreed_change(std::int64_t on_card, std::int64_t by_nvml) {
  const bool same_way = (on_card > 0) == (by_nvml > 0);
  return same_way && std::abs(on_card) < std::abs(by_nvml) ? on_card : by_nvml;
}

}  // namespace

Bytes CardMeter::being_asked_for() const noexcept {
  Bytes booked = 0;
  for (const Kind kind : all_kinds) {
    const KindTraits& traits = traits_of(kind);
    if (traits.on_card() && traits.limited) booked += device_.account(kind).reserved();
  }
  return minus_or_zero(device_.budget().held(), booked);
}

std::int64_t CardMeter::counted() const noexcept {
  const Reading pools_alone{.driver_pools = reading().driver_pools};
  return as_signed(parts_of(device_, pools_alone).total() + being_asked_for());
}

std::optional<std::int64_t> CardMeter::uncounted() const noexcept {
  const RelaxedCapture relaxed;
  const Usage usage = device_.card().usage();
  if (usage.total == 0) return std::nullopt;
  return as_signed(usage.total - usage.free) - counted();
}

std::vector<CardUser> CardMeter::ask_nvml() noexcept {
  const Clock::time_point start = Clock::now();
  std::vector<CardUser> users = nvml_ ? nvml_->users() : std::vector<CardUser>{};
  in_nvml_ += Clock::now() - start;
  return users;
}

// A call takes from 20 µs to, in a sandbox, a millisecond.
bool CardMeter::can_afford_nvml() const noexcept {
  constexpr std::chrono::milliseconds to_start_with{250};
  constexpr int share_of_run = 100;
  return in_nvml_ < to_start_with + (Clock::now() - born_) / share_of_run;
}

std::optional<std::int64_t> CardMeter::own_bytes(
    const std::vector<CardUser>& users) const noexcept {
  const unsigned pid = pid_.value_or(getpid());
  const auto own = std::ranges::find(users, pid, &CardUser::pid);
  return pid != 0 && own != users.end() ? std::optional{as_signed(own->bytes)} : std::nullopt;
}

std::optional<std::int64_t> CardMeter::change_by_nvml() noexcept {
  const auto own = pid_ != 0U && can_afford_nvml() ? own_bytes(ask_nvml()) : std::nullopt;
  if (!own) return std::nullopt;
  read_pools();
  const std::int64_t residue = *own - counted();
  const std::lock_guard guard{mutex_};
  return residue - residue_;
}

CardMeter::Mark CardMeter::begin() noexcept {
  measuring_.fetch_add(1);
  measurements_.fetch_add(1);
  const std::optional<std::int64_t> now = uncounted();
  const std::int64_t last = last_uncounted_.load();
  return {now, last == -1 || now == last};
}

void CardMeter::end(const Mark& mark, Way way, const Book& book) noexcept {
  const std::optional<std::int64_t> now = mark.uncounted ? uncounted() : std::nullopt;
  std::int64_t change = now && mark.uncounted ? *now - *mark.uncounted : 0;
  if (change != 0) {
    // With no second opinion, and somebody else at work on the card, only a page or two is likely.
    constexpr std::int64_t most_unconfirmed = 4_MiB;
    const std::lock_guard guard{nvml_mutex_};
    if (const std::optional<std::int64_t> by_nvml = change_by_nvml()) {
      change = agreed_change(change, *by_nvml);
    } else if (!mark.card_was_quiet && std::abs(change) > most_unconfirmed) {
      change = 0;
    }
    if (way != Way::either && (change > 0) != (way == Way::takes)) change = 0;
    if (change != 0) book(change);
  }
  if (now) last_uncounted_.store(*now - change);
  measuring_.fetch_sub(1);
}

// A number in the list may be another process's by chance, so this one is told by its arrival.
void CardMeter::context_made(NvmlCard nvml, const std::vector<CardUser>& before,
                             const Book& book) noexcept {
  const std::lock_guard guard{nvml_mutex_};
  nvml_ = nvml;
  std::vector<CardUser> users = ask_nvml();
  const std::optional<std::int64_t> earlier = pid_ ? own_bytes(before) : std::nullopt;
  if (earlier) return book(std::max<std::int64_t>(own_bytes(users).value_or(0) - *earlier, 0));

  std::erase_if(users, [&](const CardUser& user) { return is_listed(before, user.pid); });
  const auto own_pid = static_cast<unsigned>(getpid());
  if (users.empty() && is_listed(before, own_pid)) return;
  pid_ = users.size() == 1 ? users.front().pid : 0;
  if (is_listed(users, own_pid)) pid_ = own_pid;
  if (users.empty()) return;
  // Of ranks that start together, none holds less than a context.
  const Bytes least = std::ranges::min(users, {}, &CardUser::bytes).bytes;
  book(std::max<std::int64_t>(own_bytes(users).value_or(as_signed(least)) - counted(), 0));
  const std::lock_guard reading_guard{mutex_};
  reading_.has_nvml = pid_ == own_pid;
}

void CardMeter::exclusively(const std::function<void()>& change) noexcept {
  const std::lock_guard guard{nvml_mutex_};
  change();
}

void CardMeter::add_pool(CUmemoryPool pool) noexcept try {
  const std::lock_guard guard{mutex_};
  pools_.insert(pool);
} catch (const std::bad_alloc&) {
  return;
}

void CardMeter::forget_pool(CUmemoryPool pool) noexcept {
  const std::lock_guard guard{mutex_};
  pools_.erase(pool);
}

// The question may invalidate a capture.
void CardMeter::read_pools() noexcept {
  const std::lock_guard guard{mutex_};
  if (pools_.empty()) return;
  timeline_.outside_capture([&] {
    const RelaxedCapture relaxed;
    reading_.driver_pools = 0;
    for (CUmemoryPool pool : pools_) {
      cuuint64_t bytes = 0;
      driver().cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &bytes);
      reading_.driver_pools += bytes;
    }
  });
}

// No call says where managed pages are, and NVML gives those on the card to no process.
Bytes CardMeter::managed_on_card(const std::vector<CardUser>& users) const noexcept {
  const Bytes managed = device_.account(Kind::managed).reserved();
  if (managed == 0) return 0;
  const RelaxedCapture relaxed;
  const Usage usage = device_.card().usage();
  Bytes owned = users.empty() ? counted() : 0;
  for (const CardUser& user : users) owned += user.bytes;
  return std::min(managed, minus_or_zero(usage.total, usage.free + owned));
}

void CardMeter::find_nvml() noexcept {
  std::unique_lock guard{nvml_mutex_};
  if (nvml_) return;
  guard.unlock();
  const NvmlCard nvml{uuid_};
  guard.lock();
  nvml_ = nvml;
}

void CardMeter::read(bool is_urgent) noexcept {
  constexpr std::chrono::milliseconds period{200};
  constexpr int share_of_a_core = 200;
  const std::lock_guard guard{nvml_mutex_};
  const Clock::time_point start = Clock::now();
  if (is_urgent ? !can_afford_nvml() : start < next_reading_) return;
  // Memory that comes or goes meanwhile would be in one figure and not in the other.
  const auto state = [&] {
    read_pools();
    return std::tuple{device_.budget().charges(), measurements_.load(), counted(),
                      measuring_.load() == 0 && being_asked_for() == 0 && !timeline_.capturing()};
  };
  const auto before = state();
  const std::vector<CardUser> users = ask_nvml();
  const Bytes managed = managed_on_card(users);
  const bool is_steady = std::get<bool>(before) && state() == before;
  next_reading_ = start + std::max<Clock::duration>(is_steady ? period : period / 10,
                                                    (Clock::now() - start) * share_of_a_core);
  if (!is_steady) return;

  const std::optional<std::int64_t> own = own_bytes(users);
  const std::lock_guard reading_guard{mutex_};
  residue_ = own ? *own - std::get<std::int64_t>(before) : 0;
  reading_.managed = managed;
  reading_.has_nvml = reading_.has_nvml || (own && !pid_);
  reading_.unexplained = reading_.has_nvml ? std::max<std::int64_t>(residue_, 0) : 0;
}

Reading CardMeter::reading() const noexcept {
  const std::lock_guard guard{mutex_};
  return reading_;
}

Reading CardMeter::best_guess() const noexcept {
  const std::lock_guard guard{mutex_};
  Reading guess = reading_;
  guess.unexplained = std::max<std::int64_t>(residue_, 0);
  return guess;
}

}  // namespace cudapool
