#include "shim/observe/observers.hpp"

#include "profile/findings/units.hpp"
#include "shim/state/gpu.hpp"

namespace cudapool {

Observers::Observers(Allocator& allocator, std::function<Report(bool complete)> gather)
    : allocator_{allocator},
      sites_{allocator, [this] { reporter_.save_now(); }},
      reporter_{allocator.options(), std::move(gather)} {
  if (allocator.options().trace.empty()) return;
  recorder_ = std::make_unique<Recorder>(allocator, reporter_.identity(), sites_.describer());
  hears_of_frees = true;
}

SiteId Observers::made(const Source& source, Address address, Bytes bytes, SiteId site,
                       bool routine) noexcept {
  site = sites_.made(source, address, bytes, site, routine);
  record(&Recorder::worked);
  record(&Recorder::allocated, source, Request{.bytes = bytes, .unpooled = true}, address, site);
  return site;
}

void Observers::resized(const Source& source) noexcept { record(&Recorder::resized, source); }

void Observers::card_changed(Device& device) noexcept {
  CardMeter& meter = Gpu::of(device).meter();
  meter.read_pools();
  const Reading reading = meter.reading();
  const Parts parts = parts_of(device, reading);
  record(&Recorder::read, device, reading);
  sites_.card_changed(device, parts, meter.use().note(parts));
}

void Observers::failed(const Source& source, const Request& request) noexcept {
  // It empties its cache and tries again, and says so if that was in vain.
  const bool for_cache = pytorch::is_cache_call();
  if (for_cache) pytorch::cache_was_refused() = true;
  record(&Recorder::failed, source, request, for_cache, SiteId::none);
  if (!for_cache) sites_.failed(source, request.bytes);
}

[[gnu::hot]] void Observers::tensor_made(Source& source, Address address, Bytes bytes) noexcept {
  SiteId site = sites_.site_of_tensor();
  if (!allocator_.nested().add(address, {&source, bytes, site})) return;
  site = sites_.tensor_made(source, address, bytes, site);
  record(&Recorder::allocated, source, Request{bytes}, address, site);
}

void Observers::tensor_failed(const Source& source, Bytes bytes) noexcept {
  record(&Recorder::failed, source, Request{bytes}, false, sites_.site_of_tensor());
  sites_.tensor_failed(source, bytes);
}

void Observers::synchronized(StreamId stream) noexcept {
  record(&Recorder::happened,
         Event{.action = Action::synchronize, .stream = static_cast<std::uint64_t>(stream)});
}

void Observers::queried(const Device& device) noexcept {
  record(&Recorder::happened, Event{.action = Action::query, .device = device.ordinal()});
}

void Observers::squeezed(const Device& device, std::uint64_t refusals) noexcept {
  record(&Recorder::happened,
         Event{.action = Action::squeeze, .device = device.ordinal(), .bytes = refusals});
}

void Observers::trimmed(const Source& source, const Reclaimer::Goal& goal) noexcept {
  record(&Recorder::happened_in, source, Action::trim, goal.keep,
         goal.spares_reserve ? Event::settled : Event::Flag{});
}

void Observers::reserved(const Source& source, Bytes bytes) noexcept {
  record(&Recorder::happened_in, source, Action::reserve, bytes, Event::Flag{});
  card_changed(source.device);
}

void Observers::tick(std::chrono::milliseconds since_start) noexcept {
  recorder_ != nullptr ? recorder_->tick(since_start) : allocator_.tick(since_start);
}

void Observers::after_tick() noexcept {
  record(&Recorder::worked);
  record(&Recorder::catch_up);
  reporter_.tick();
}

void Observers::finish() noexcept {
  sites_.finish();
  reporter_.finish();
  record(&Recorder::worked);
  record(&Recorder::finish);
}

void Observers::opened(StreamId stream, StreamId context, const NativeStream& native) noexcept {
  record(&Recorder::opened, stream, context, native);
}

void Observers::stepped(Step step, StreamId stream) noexcept {
  record(&Recorder::stepped, step, stream);
}

void Observers::pointed(Point point) noexcept {
  record(&Recorder::ordered, Action::point, point.stream, point.epoch);
}

void Observers::followed(StreamId stream, Point point) noexcept {
  record(&Recorder::ordered, Action::follow, stream, point.epoch);
}

void Observers::keeping(const Source& source, Bytes bytes) noexcept {
  record(&Recorder::keeping, source, bytes);
}

void Observers::freeing(Address address, StreamId stream) noexcept {
  record(&Recorder::freeing, address, stream, pytorch::is_cache_call());
}

void Observers::observed(Device& device, Bytes free) noexcept {
  record(&Recorder::observed, device, free);
}

void Observers::granted(const Source& source) noexcept { record(&Recorder::granted, source); }

void Observers::refused(const Source& source, bool by_its_pool) noexcept {
  record(&Recorder::refused, source, by_its_pool);
}

void Observers::added(Device& device, Usage usage) noexcept {
  const Gpu& gpu = Gpu::of(device);
  record(&Recorder::met_gpu, device.ordinal(), gpu.name(), gpu.uuid(), usage);
}

void Observers::dropping(const Source& source) noexcept {
  sites_.dropping(source);
  record(&Recorder::dropping, source);
}

void Observers::peak(Device& device, Kind kind) noexcept { sites_.peak(device, kind); }

void Observers::freed_unseen(const Source& source, const Record& record) noexcept {
  freed(source, record);
}

void Observers::neighbours_gave(Device& device, Bytes bytes) noexcept {
  record(&Recorder::given, device, bytes);
}

void Observers::reserve_failed(Device& device, Bytes bytes) noexcept try {
  say("CUDAPOOL_SIZE: can't reserve " + format_bytes(bytes) + " on GPU " +
      std::to_string(device.ordinal()) + "; the pool grows on demand");
} catch (const std::bad_alloc&) {
  say("CUDAPOOL_SIZE: can't reserve that much; the pool grows on demand");
}

}  // namespace cudapool
