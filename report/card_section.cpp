// How much of each card the process held, and on what.
#include <algorithm>

#include "allocator/options/printable.hpp"
#include "report/card_items.hpp"
#include "report/sections.hpp"
#include "report/totals.hpp"
#include "report/units.hpp"

namespace cudapool {

Bytes take_cache(Parts& parts, Bytes cache) {
  Bytes taken = 0;
  const bool is_mapped = parts[Part::mapped] > parts[Part::pooled];
  for (const Part part : {is_mapped ? Part::mapped : Part::pooled, Part::pooled, Part::mapped}) {
    const Bytes share = std::min(parts[part], cache - taken);
    parts[part] -= share;
    taken += share;
  }
  return taken;
}

std::vector<Item> items_of(const GpuReport& gpu, const Report& report) {
  Parts rest = gpu.parts;
  std::vector<Item> items;
  for (const LibraryUse& library : gpu.libraries) {
    Item& item = items.emplace_back(Item{printable(library.name, 16)});
    for (std::size_t part = 0; part < part_names.size(); ++part) {
      const Bytes share = std::min(rest.bytes[part], library.parts.bytes[part]);
      rest.bytes[part] -= share;
      item.bytes += share;
    }
  }
  for (const FrameworkReport& framework : report.frameworks) {
    if (framework.device != gpu.device) continue;
    const Figures& figures = framework.figures;
    const Bytes cache = take_cache(rest, figures.peak_reserved_bytes);
    items.push_back({"tensors", std::min(cache, figures.peak_live_bytes)});
    items.push_back({"idle in PyTorch", minus_or_zero(cache, figures.peak_live_bytes)});
  }
  for (std::size_t part = 0; part < part_names.size(); ++part) {
    items.push_back({part_names[part], rest.bytes[part]});
  }
  std::erase_if(items, [](const Item& item) { return item.bytes == 0; });
  std::stable_sort(items.begin(), items.end(),
                   [](const Item& a, const Item& b) { return a.bytes > b.bytes; });
  return items;
}

namespace {

void show_items(const std::vector<Item>& items, Screen& screen) {
  constexpr std::size_t per_line = 3;
  constexpr std::size_t name_width = 16;
  for (std::size_t first = 0; first < items.size(); first += per_line) {
    std::string line;
    for (std::size_t index = first; index < std::min(first + per_line, items.size()); ++index) {
      const Item& item = items[index];
      line += in_column(format_bytes(item.bytes)) + "  " + item.name +
              std::string(minus_or_zero(name_width, item.name.size()), ' ');
    }
    screen.line(line.erase(line.find_last_not_of(' ') + 1));
  }
}

std::string card_heading(const GpuReport& gpu, const Report& report) {
  std::string line = "  Peak on " +
                     (report.gpus.size() > 1 ? "GPU " + std::to_string(gpu.device) : "the card") +
                     ": " + format_bytes(gpu.parts.total());
  if (!gpu.peak_process_bytes) {
    line += " by cudapool's own count";
    if (gpu.parts[Part::context] == 0) line += ", without the context";
    if (report.replay_of.empty()) line += " (NVML has no figure for this process)";
  } else if (gpu.parts[Part::managed] != 0) {
    line += ", of which NVML shows " + format_bytes(*gpu.peak_process_bytes);
  }
  if (!report.complete) line += "; now " + format_bytes(gpu.parts_now.total());
  if (gpu.limit_bytes != 0) line += "; the limit is " + format_bytes(gpu.limit_bytes);
  return line;
}

}  // namespace

void show_cards(const Report& report, Screen& screen) {
  constexpr std::size_t most_cards = 2;
  std::vector<const GpuReport*> gpus;
  for (const GpuReport& gpu : report.gpus) {
    if (gpu.parts.total() != 0) gpus.push_back(&gpu);
  }
  std::stable_sort(gpus.begin(), gpus.end(), [](const GpuReport* a, const GpuReport* b) {
    return a->parts.total() > b->parts.total();
  });
  for (std::size_t index = 0; index < std::min(gpus.size(), most_cards); ++index) {
    screen.line(card_heading(*gpus[index], report));
    show_items(items_of(*gpus[index], report), screen);
  }
  if (gpus.size() > most_cards) {
    screen.line("  and " + counted(gpus.size() - most_cards, "GPU") + " with at most " +
                format_bytes(gpus[most_cards]->parts.total()));
  }
}

}  // namespace cudapool
