#include "report/diagnosis/card_use.hpp"

#include "report/totals.hpp"

namespace cudapool {

Parts parts_of(Device& device, const Reading& reading) {
  Parts parts;
  for (const Kind kind : object_kinds) parts[part_of(kind)] += device.account(kind).reserved();
  parts[Part::pooled] = device.account(Kind::device).reserved() +
                        std::max(device.account(Kind::async).reserved(), reading.driver_pools);
  parts[Part::managed] = std::min(device.account(Kind::managed).reserved(), reading.managed);
  parts[Part::unexplained] = reading.unexplained;
  return parts;
}

std::optional<FrameworkReport> framework_on(Device& device, Survey& survey) {
  Figures figures = survey.figures(device, Kind::tensor);
  if (figures.allocations == 0 && figures.failures == 0) return std::nullopt;
  return FrameworkReport{.device = device.ordinal(), .figures = std::move(figures)};
}

bool CardUse::note(const Parts& parts) noexcept {
  constexpr Bytes notable_share = 256;
  const std::lock_guard guard{mutex_};
  peak_seen_by_nvml_ = std::max(peak_seen_by_nvml_, parts.seen_by_nvml());
  if (parts.total() <= peak_.total()) return false;
  peak_ = parts;
  if (peak_.total() <= notable_peak_ + notable_peak_ / notable_share) return false;
  notable_peak_ = peak_.total();
  return true;
}

GpuReport CardUse::report(Device& device, const Reading& reading, Survey& survey) {
  GpuReport gpu;
  gpu.device = device.ordinal();
  gpu.limit_bytes = device.budget().limit() != Budget::unlimited ? device.budget().limit() : 0;
  gpu.parts_now = parts_of(device, reading);
  for (const Kind kind : object_kinds) {
    Figures figures = survey.figures(device, kind);
    if (figures.allocations == 0 && figures.failures == 0) continue;
    // Two kinds of graph memory share a name.
    const auto namesake = std::ranges::find(gpu.objects, name_of(kind), [](const auto& objects) {
      return name_of(objects.figures.kind);
    });
    namesake != gpu.objects.end() ? add_figures(namesake->figures, figures)
                                  : gpu.objects.push_back({std::move(figures)});
  }
  const std::lock_guard guard{mutex_};
  gpu.parts = gpu.parts_now.total() > peak_.total() ? gpu.parts_now : peak_;
  if (reading.has_nvml) {
    gpu.process_bytes = gpu.parts_now.seen_by_nvml();
    gpu.peak_process_bytes = std::max(peak_seen_by_nvml_, gpu.parts_now.seen_by_nvml());
  }
  return gpu;
}

}  // namespace cudapool
