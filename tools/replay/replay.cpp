// Makes the calls that the library's hooks make, in their order.
#include "tools/replay/replay.hpp"

#include <tuple>

#include "allocator/options/environment.hpp"
#include "profile/ledger/reading_event.hpp"
#include "tools/replay/replayed_failure.hpp"
#include "tools/replay/replayed_leaks.hpp"
#include "tools/replay/replayed_memory.hpp"
#include "tools/replay/replayed_tensors.hpp"

namespace cudapool {
namespace {

constexpr Bytes unknown_card_bytes = 80_GiB;
constexpr Bytes unknown_host_bytes = 64_GiB;

// The library adds up the card only after the whole of a call: a measured change has its block, and
// a pooled one the reading of the driver's pools, which comes at once.
bool is_in_mid_call(const Event& event, const Event& following) {
  constexpr std::int64_t at_once_us = 1000;
  if (event.action == Action::allocate)
    return following.action == Action::reading && following.time_us - event.time_us < at_once_us;
  return (event.action == Action::resize || event.action == Action::work) &&
         (following.action == Action::work || following.action == Action::allocate);
}

class Player {
 public:
  Player(const TraceFacts& facts, const ReplaySetup& setup, ReplayObserver& observer)
      : facts_{facts},
        setup_{setup},
        observer_{observer},
        allocator_{setup.options, driver_.streams,
                   facts.host_bytes != 0 ? facts.host_bytes : unknown_host_bytes, leaks_} {
    driver_.host_bytes = allocator_.host_budget().total();
    if (!setup.limit_is_card || facts.tensor_caches.empty()) return;
    sum_.modelled_cache = facts.tensor_caches.begin()->second.layout;
    tensors_.emplace(facts, setup.expandable_segments, [this](const Event& event) {
      make_call(event);
      tell_changes();
      return event.action != Action::allocate || blocks_[event.block].pool != nullptr;
    });
  }

  void play(const Event& event, const Event& following);
  [[nodiscard]] bool must_stop() const { return setup_.stop_at_failure && sum_.new_failures != 0; }
  Replayed conclude();

 private:
  struct Placed {
    Address address{};
    ReplayedPool* pool = nullptr;  // null if the allocation failed
  };

  Timeline& timeline() { return allocator_.timeline(); }
  ReplayedStreams& streams() { return driver_.streams; }
  ReplayedCard& card_of(const Event& event);
  ReplayedPool& pool_of(const Event& event);
  Budget& budget_of(const Event& event) {
    return traits_of(event.kind).on_host()
               ? allocator_.host_budget()
               : allocator_.budget_for(card_of(event).device(), event.kind);
  }
  StreamId order_of(const Event& event) {
    return traits_of(event.kind).stream_ordered ? streams().stream_of(event, timeline())
                                                : StreamId::none;
  }

  [[nodiscard]] bool counts_as_live(const Event& event) const;
  void count_failures(const Event& event);
  void make_call(const Event& event);
  void tick_until(std::int64_t time_us);
  Placed serve(const Event& event);
  Placed hold(const Event& event);
  void resize(const Event& event);
  void add_up_cards();
  void allocate(const Event& event);
  void probe(const Event& event);
  void remove(const Event& event);
  void free(const Event& event, const Placed& block);
  void trim(const Event& event);
  void squeeze(const Event& event);
  void expect_refusal(const Event& event);
  void tell_changes();

  const TraceFacts& facts_;
  const ReplaySetup& setup_;
  ReplayObserver& observer_;
  ReplayedDriver driver_;
  ReplayedLeaks leaks_;
  ReplayedFailure failure_{facts_, leaks_, allocator_.survey()};
  Allocator allocator_;
  std::map<int, ReplayedCard> cards_;
  std::map<std::tuple<int, Kind, std::uint32_t>, ReplayedPool> pools_;
  ArenaChoice choice_;
  std::vector<Placed> blocks_;
  std::optional<ReplayedTensors> tensors_;
  bool cache_was_refused_ = false;  // since the last tensor
  bool cards_changed_ = false;
  std::int64_t time_us_ = 0;
  Replayed sum_;
};

ReplayedCard& Player::card_of(const Event& event) {
  if (const auto known = cards_.find(event.device); known != cards_.end()) return known->second;
  const auto gpu = facts_.gpus.find(event.device);
  const bool described = gpu != facts_.gpus.end() && gpu->second.usage.total != 0;
  Usage usage = described ? gpu->second.usage : Usage{unknown_card_bytes, unknown_card_bytes};
  const auto& limit = setup_.options.limit;
  const bool resized = setup_.limit_is_card && limit && limit->basis == Amount::Basis::bytes;
  if (resized) usage = {limit->bytes, limit->bytes};
  return cards_
      .try_emplace(event.device, allocator_, driver_, event.device, usage, resized || !described)
      .first->second;
}

ReplayedPool& Player::pool_of(const Event& event) {
  const std::tuple key{event.device, event.kind, event.pool};
  auto known = pools_.find(key);
  if (known == pools_.end()) {
    constexpr std::size_t most_pools = 4096;
    if (pools_.size() == most_pools) throw std::runtime_error("the trace has too many pools");
    known = pools_.try_emplace(key, allocator_, driver_, card_of(event), event.kind).first;
  }
  Source& source = known->second.source();
  if (is_pool_kind(event.kind) && !traits_of(event.kind).stream_ordered &&
      source.context.load() == StreamId::none && event.action != Action::end_pool &&
      event.action != Action::trim) {
    source.context.store(streams().context_of(event, timeline()));
  }
  return known->second;
}

void Player::tick_until(std::int64_t time_us) {
  constexpr std::int64_t period_ms = 50;
  const std::int64_t due_ms = time_us / 1000 / period_ms * period_ms;
  if (due_ms > allocator_.now_ms()) allocator_.tick(std::chrono::milliseconds{due_ms});
}

Player::Placed Player::hold(const Event& event) {
  ReplayedPool& pool = pool_of(event);
  if (traits_of(event.kind).is_nested()) {
    cache_was_refused_ = false;
    // A damaged trace may give any address, and two GPUs' models give the same.
    const Address key = as_nested(Address{event.block});
    allocator_.nested().add(key, {&pool.source(), event.bytes, event.site});
    return {key, &pool};
  }
  const Address address = allocator_.forwarder().invent_address(event.bytes);
  allocator_.forwarder().hold(pool.source(), address, event.bytes);
  return {address, &pool};
}

void Player::resize(const Event& event) {
  Source& source = pool_of(event).source();
  if (!source.traits().measured) return;
  const auto change = static_cast<std::int64_t>(event.bytes - source.measured.load());
  const bool is_bound = change > 0 && source.traits().limited && setup_.limit_is_card;
  if (is_bound && !allocator_.admit(source, change)) {
    Event request = event;
    request.bytes = change;
    ++sum_.new_failures;
    failure_.in_replay(request, pool_of(event));
  }
  Forwarder::resize(source, change);
}

void Player::add_up_cards() {
  if (!std::exchange(cards_changed_, false)) return;
  for (auto& [ordinal, card] : cards_) {
    const Account& tensors = card.device().account(Kind::nested);
    const CardLevel level{parts_of(card.device(), card.reading), tensors.live(), tensors.reserved(),
                          card.device().spilled_bytes()};
    if (card.use.note(level.parts)) leaks_.card_peak(card.device());
    if (std::exchange(card.level, level) != level) observer_.held(ordinal, level);
  }
}

bool Player::counts_as_live(const Event& event) const {
  if (traits_of(event.kind).is_nested()) return tensors_ && facts_.is_nested_tensor(event);
  if (tensors_ && facts_.holds_tensors(event)) return false;
  return traits_of(event.kind).on_card() && !traits_of(event.kind).measured;
}

// A program that is ending may still make a stream or load a module.
void Player::count_failures(const Event& event) {
  if (event.action == Action::fail && !event.has(Event::for_cache)) {
    ++sum_.recorded_failures;
    sum_.ended_at_failure = true;
  } else if (event.action == Action::allocate && leaks_if_kept(event.kind)) {
    sum_.ended_at_failure = false;
  }
}

Player::Placed Player::serve(const Event& event) {
  if (traits_of(event.kind).measured) return hold(event);
  ReplayedPool& pool = pool_of(event);
  const bool own_pool = event.has(Event::own_pool);
  // Only a modelled cache's calls, and a recorded one's failures, have the flag.
  const bool spills_later =
      event.has(Event::for_cache) && (event.action == Action::fail || !cache_was_refused_);
  const Request request{event.bytes, order_of(event), own_pool,
                        own_pool || event.has(Event::unpooled), spills_later};
  const auto direct = [&] { return pool.forward(event.bytes); };
  const Direct on_host = [&] { return pool.forward_to_host(event.bytes); };
  const Address address = allocator_
                              .allocate(pool.source(), request, choice_, std::cref(direct),
                                        traits_of(event.kind).self_mapped ? &on_host : nullptr)
                              .address;
  cache_was_refused_ = cache_was_refused_ || (spills_later && address == Address{});
  if (traits_of(event.kind).stream_ordered) streams().add_work(event, timeline());
  driver_.refusals.clear();
  tell_changes();
  return {address, address != Address{} ? &pool : nullptr};
}

void Player::allocate(const Event& event) {
  if (event.block >= blocks_.size()) blocks_.resize(event.block + std::size_t{1});
  const Placed& block = blocks_[event.block] = serve(event);
  if (block.pool == nullptr) {
    if (event.has(Event::for_cache)) return;
    ++sum_.new_failures;
    failure_.in_replay(event, pool_of(event));
    return observer_.failed(event);
  }
  if (counts_as_live(event)) {
    sum_.peak_live_bytes =
        std::max(sum_.peak_live_bytes, block.pool->card().live_bytes += event.bytes);
  }
  leaks_.allocated(event);
  if (block.pool->source().spill != nullptr && allocator_.is_spilled(block.address)) {
    leaks_.spilled(event, facts_.holds_tensors(event));
  }
  traits_of(event.kind).measured ? observer_.counted(event)
                                 : observer_.placed(event, block.address);
}

// The program never had this block, so if the replay finds room for it, it goes back at once.
void Player::probe(const Event& event) {
  const Placed block = traits_of(event.kind).measured ? Placed{} : serve(event);
  if (traits_of(event.kind).measured) pool_of(event).source().account.failed();
  const bool card_is_known = setup_.limit_is_card || !card_of(event).is_modelled();
  if (block.pool == nullptr) {
    const ReplayedPool& pool = pool_of(event);
    card_is_known ? failure_.in_replay(event, pool) : failure_.in_recording(event, pool);
    if (!event.has(Event::for_cache)) observer_.failed(event);
    return;
  }
  Event end = event;
  end.flags = traits_of(event.kind).stream_ordered ? Event::ordered : 0;
  free(end, block);
  if (!setup_.limit_is_card) failure_.in_recording(event, *block.pool);
}

void Player::remove(const Event& event) {
  const Placed block = blocks_[event.block];
  if (block.pool == nullptr) return;
  if (counts_as_live(event)) block.pool->card().live_bytes -= event.bytes;
  traits_of(event.kind).measured ? observer_.uncounted(event)
                                 : observer_.removed(event, block.address);
  event.action == Action::free ? free(event, block)
                               : allocator_.survey().before_peak_ends(block.pool->source());
  leaks_.removed(event);
}

void Player::free(const Event& event, const Placed& block) {
  if (traits_of(event.kind).is_nested()) return void(allocator_.nested().remove(block.address));
  const bool ordered = event.has(Event::ordered) && !traits_of(event.kind).on_host();
  if (ordered) {
    streams().add_work(event, timeline());
    const StreamId stream = streams().stream_of(event, timeline());
    if (allocator_.free_on(block.address, stream).found == Found::pooled) {
      if (timeline().capturing()) timeline().mark(stream);
      return;
    }
  }

  Claim claim =
      allocator_.claim(block.address, traits_of(event.kind).on_host() ? Side::host : Side::device);
  claim.from_cache = event.has(Event::for_cache);
  const bool pooled = claim.found == Found::pooled;
  const bool fenced =
      pooled && traits_of(event.kind).context_private && setup_.options.free == FreeMode::fence;
  if (!ordered && !fenced && !traits_of(event.kind).stream_ordered && is_pool_kind(event.kind)) {
    streams().pass_context(event, timeline());
    if (pooled && !timeline().capturing()) {
      timeline().finished(claim.source->asked().context.load(), timeline().close_epoch());
    }
  }
  if (!pooled && !traits_of(event.kind).measured) block.pool->release(block.address, true);
  allocator_.finish(claim);
}

void Player::trim(const Event& event) {
  Pool* pool = pool_of(event).source().pool;
  if (pool == nullptr) return;
  const bool settled = event.has(Event::settled);
  allocator_.reclaimer().reclaim(
      *pool, {event.bytes, settled ? MayWait::never : MayWait::for_streams, settled});
}

void Player::squeeze(const Event& event) {
  Device& device = card_of(event).device();
  Bytes refusals = event.bytes;
  allocator_.reclaimer().retry(device, device.budget(), [&] {
    return refusals-- != 0 ? Status::out_of_memory : Status::ok;
  });
}

void Player::expect_refusal(const Event& event) {
  if (traits_of(event.kind).on_card() && card_of(event).is_modelled()) return;
  ReplayedDriver::Refusals& refusals =
      driver_.refusals[{&budget_of(event), event.has(Event::unpooled)}];
  refusals.unused.insert(event.bytes);
  refusals.least = std::min(refusals.least, event.bytes);
}

void Player::tell_changes() {
  cards_changed_ = cards_changed_ || !driver_.changes.empty();
  for (const ReplayedDriver::Change& change : driver_.changes) {
    change.acquired ? observer_.acquired(change.reservation)
                    : observer_.returned(change.reservation);
  }
  driver_.changes.clear();
}

void Player::play(const Event& event, const Event& following) {
  ++sum_.events;
  time_us_ = event.time_us;
  driver_.now = std::chrono::microseconds{time_us_};
  observer_.reached(event);
  streams().reach(event);
  if (!facts_.has_ticks) tick_until(event.time_us);
  if (event.action == Action::free && event.has(Event::ordered) &&
      following.stream == event.stream &&
      (following.action == Action::reached || following.action == Action::busy)) {
    streams().foresee(following);
  }
  count_failures(event);
  if (!tensors_) {
    make_call(event);
  } else if (!tensors_->play(event)) {
    ++sum_.new_failures;
  }
  const bool is_new_tensor = traits_of(event.kind).is_nested() && event.action == Action::allocate;
  if (tensors_ && is_new_tensor && sum_.new_failures != 0) failure_.make_final();
  if (event.action < Action::idle) streams().end_call();
  if (event.action < Action::open_stream) driver_.gifts.clear();
  tell_changes();
  cards_changed_ =
      cards_changed_ || traits_of(event.kind).measured || event.action == Action::reading;
  if (!is_in_mid_call(event, following)) add_up_cards();
}

void Player::make_call(const Event& event) {
  switch (event.action) {
    case Action::allocate:
      return allocate(event);
    case Action::fail:
      probe(event);
      break;
    case Action::free:
    case Action::drop:
      remove(event);
      break;
    case Action::tick:
      allocator_.tick(std::chrono::milliseconds{event.bytes});
      break;
    case Action::query:
      allocator_.reclaimer().usage(card_of(event).device());
      break;
    case Action::trim:
      trim(event);
      break;
    case Action::squeeze:
      squeeze(event);
      break;
    case Action::reserve:
      allocator_.reserve(pool_of(event).source(), event.bytes);
      driver_.refusals.clear();
      break;
    case Action::threshold:
      if (Source& source = pool_of(event).source(); source.pool != nullptr) {
        allocator_.set_threshold(source, event.bytes);
      }
      break;
    case Action::end_pool:
      pool_of(event).end(allocator_);
      break;
    case Action::room:
      card_of(event).set_room(event.bytes);
      break;
    case Action::gift:
      driver_.gifts.push_back(event.bytes);
      break;
    case Action::refusal:
      expect_refusal(event);
      break;
    case Action::resize:
      resize(event);
      break;
    case Action::reading:
      card_of(event).reading = reading_in(event);
      break;
    case Action::shutdown:
      leaks_.shut_down(event.time_us);
      break;
    case Action::work:
      leaks_.worked(event.bytes);
      break;
    default:
      streams().play(event, allocator_);
  }
}

Replayed Player::conclude() {
  add_up_cards();
  Report& report = sum_.report;
  static_cast<Run&>(report) = facts_.process;
  report.replay_of = facts_.format;
  report.notes = facts_.notes;
  if (sum_.modelled_cache.value_or(TensorCache::Layout::none) != TensorCache::Layout::none) {
    report.notes.emplace_back(
        "PyTorch's cache is modelled on this card, from the recorded tensors, as if all were on "
        "one stream.");
  }
  report.settings = describe(setup_.options);
  report.watching_only = !setup_.options.pools.any();
  report.seconds = facts_.has_times ? static_cast<double>(time_us_) * 1e-6 : 0;
  for (auto& [ordinal, card] : cards_) {
    const auto known = facts_.gpus.find(ordinal);
    const TracedGpu gpu = known != facts_.gpus.end() ? known->second : TracedGpu{};
    GpuReport held = card.use.report(card.device(), card.reading, allocator_.survey());
    held.gpu_name = gpu.name;
    held.gpu_uuid = gpu.uuid;
    add_card(report, std::move(held), card.device(), allocator_.survey());
  }
  leaks_.add_to(report, facts_);
  failure_.add_to(report);
  sum_.peak_reserved_bytes = driver_.most_held;
  return std::move(sum_);
}

}  // namespace

Options recorded_options(const TraceFacts& facts) {
  return facts.with_environment([](char** variables) { return read_settings(variables).options; });
}

Replayed replay(TraceReader& trace, const ReplaySetup& setup, ReplayObserver* observer) {
  constexpr std::uint64_t events_per_progress = 1U << 16U;
  ReplayObserver nobody;
  if (setup.limit_is_card || observer != nullptr) trace.look_ahead();
  const auto player =
      std::make_unique<Player>(trace.facts(), setup, observer != nullptr ? *observer : nobody);
  Event following;
  bool more = trace.next(following);
  for (std::uint64_t count = 1; more && !player->must_stop(); ++count) {
    const Event event = following;
    more = trace.next(following);
    player->play(event, more ? following : Event{});
    if (count % events_per_progress == 0 && setup.progress) setup.progress(trace.share_read());
  }
  return player->conclude();
}

}  // namespace cudapool
