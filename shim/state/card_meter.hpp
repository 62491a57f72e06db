// Reads from the driver and NVML what this process holds of one card. The card's free memory is
// quick to read, but moves with every process. So NVML is asked whenever it has moved.
#pragma once

#include <functional>
#include <set>

#include "profile/accounts/card_use.hpp"
#include "shim/driver/cuda.hpp"
#include "shim/driver/nvml.hpp"

namespace cudapool {

// Any thread may call it. Those members that ask the driver need Lifetimes held.
class CardMeter {
 public:
  enum class Way { takes, gives, either };
  struct Mark {
    std::optional<std::int64_t> uncounted;  // in use on the card, and in no account
    std::optional<std::int64_t> residue;    // the part of that which is this process's
  };
  // Enters a change in an account.
  using Book = std::function<void(std::int64_t change)>;

  CardMeter(Device& device, Timeline& timeline, const std::string& uuid)
      : device_{device}, timeline_{timeline}, uuid_{uuid} {}

  // These two bracket a call that may take memory, or give it back, without saying how much.
  Mark begin() noexcept;
  void end(const Mark& mark, Way way, const Book& book) noexcept;
  // After a context has been made. `before` is NVML's list from before that.
  void context_made(NvmlCard nvml, const std::vector<CardUser>& before, const Book& book) noexcept;
  // For a change that needs no measuring, such as one that the driver tells.
  void exclusively(const std::function<void()>& change) noexcept;

  // A memory pool may hold more than its live blocks. It is forgotten before it is destroyed.
  void add_pool(CUmemoryPool pool) noexcept;
  void forget_pool(CUmemoryPool pool) noexcept;
  void read_pools() noexcept;
  // Makes them let go of all that they can.
  void trim_pools() noexcept;
  // Under a limit, tells the budget what they hold beside their live blocks. `newest` is a
  // block of theirs that is in no account yet.
  void count_pools_against_limit(Bytes newest = 0) noexcept;
  // Until then the driver's pools hold only scratch blocks and last resorts, and aren't counted.
  void note_program_uses_pools() { program_uses_pools_.store(true); }
  // They stand in for the default pool's memory, and are counted with it.
  void add_async_pages(const Stock& pages) noexcept { async_pages_.store(&pages); }

  // For a GPU whose context was made unseen. It may take the loader's lock.
  void find_nvml() noexcept;
  // Compares the accounts with NVML. Unless `is_urgent`, only a few times a second.
  void read(bool is_urgent) noexcept;
  [[nodiscard]] Reading reading() const noexcept;
  // Also with what is known only by a guess at which process this is.
  [[nodiscard]] Reading best_guess() const noexcept;
  // The other processes on the card, if NVML can tell them from this one. Throws std::bad_alloc.
  [[nodiscard]] std::vector<Neighbour> neighbours();

 private:
  using Clock = std::chrono::steady_clock;

  // With what the driver is being asked for at this moment.
  [[nodiscard]] std::int64_t counted() const noexcept;
  [[nodiscard]] Bytes being_asked_for() const noexcept;
  [[nodiscard]] std::optional<std::int64_t> uncounted() const noexcept;
  [[nodiscard]] Reading with_async_pages(Reading reading) const noexcept;
  // These need `nvml_mutex_`.
  std::vector<CardUser> ask_nvml() noexcept;
  [[nodiscard]] bool can_afford_nvml() const noexcept;
  [[nodiscard]] std::optional<std::int64_t> own_bytes(
      const std::vector<CardUser>& users) const noexcept;
  // NVML's figure less the accounts. Nothing if memory comes or goes meanwhile.
  std::optional<std::int64_t> read_residue(std::vector<CardUser>& users) noexcept;
  std::optional<std::int64_t> residue_now() noexcept;
  [[nodiscard]] std::int64_t unconfirmed(std::int64_t change) const noexcept;
  [[nodiscard]] Bytes managed_on_card(const std::vector<CardUser>& users) const noexcept;

  Device& device_;
  Timeline& timeline_;
  const std::string& uuid_;
  std::atomic<const Stock*> async_pages_{nullptr};
  std::atomic<int> measuring_{0};
  std::atomic<std::uint64_t> measurements_{0};

  std::mutex nvml_mutex_;  // also held while a change is entered, so that none counts twice
  std::optional<NvmlCard> nvml_;
  std::optional<unsigned>
      pid_;  // as NVML knows this process, once that is settled; 0 if it doesn't
  const Clock::time_point born_ = Clock::now();
  Mark last_;  // after the last measurement
  std::optional<Clock::time_point> others_last_seen_;
  Clock::time_point next_reading_;
  Clock::duration in_nvml_{};

  mutable std::mutex mutex_;  // after the other
  std::set<CUmemoryPool> pools_;
  Reading reading_;
  Bytes residue_ = 0;
  std::atomic<bool> program_uses_pools_{false};
};

}  // namespace cudapool
