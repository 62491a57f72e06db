#include "tools/replay/pytorch_cache.hpp"

#include <stdexcept>

namespace cudapool {
namespace {

// PyTorch's own sizes, with its default settings.
constexpr Bytes tensor_alignment = 512;
constexpr Bytes largest_small_tensor = 1_MiB;
constexpr Bytes small_piece = 2_MiB;
constexpr Bytes large_piece = 20_MiB;
constexpr Bytes least_lone_tensor = 10_MiB;  // it gets a segment of its own size

constexpr Bytes band_span = Bytes{1} << 46U;
// Blocks merge only within a segment.
constexpr Bytes segment_gap = small_piece;

// A large page's size is no power of two.
constexpr std::uint64_t page_of(std::uint64_t address, Bytes page) { return address / page * page; }

}  // namespace

PyTorchCache::PyTorchCache(bool expandable, Supplier supplier)
    : expandable_{expandable},
      supplier_{std::move(supplier)},
      bands_{{{small_piece, tensor_alignment},
              {large_piece, expandable ? tensor_alignment : largest_small_tensor + 1}}} {
  std::uint64_t start = 0;
  for (Band& band : bands_) {
    start = page_of(start + 2 * band_span, large_piece);
    band.open.give({start, band_span});
  }
}

PyTorchCache::Band& PyTorchCache::band_of(Bytes bytes) {
  return bands_[bytes <= largest_small_tensor ? 0 : 1];
}

// A hole that could expand counts at the size that it could reach.
std::optional<Range> PyTorchCache::best_hole(const Band& band, Bytes bytes) const {
  const auto reach = [&](Range hole) {
    return band.open.around(hole).value_or(hole).end() - hole.start;
  };
  std::optional<Range> best = band.idle.best_fit(bytes);
  while (expandable_ && best) {
    const std::optional<Range> next = band.idle.best_fit(best->size, best->start + 1);
    if (!next || reach(*next) >= reach(*best)) break;
    best = next;
  }
  return best;
}

bool PyTorchCache::take_piece(Band& band, Range piece) {
  constexpr std::size_t most_pieces = 1U << 16U;
  if (band.pieces.size() == most_pieces)
    throw std::runtime_error("the trace has more tensors than any card holds");
  if (!supplier_.take(piece)) return false;
  band.pieces.emplace(piece.start, piece.size);
  band.idle.give(piece);
  reserved_ += piece.size;
  may_be_idle_ = true;
  return true;
}

std::optional<Range> PyTorchCache::add_segment(Band& band, Bytes bytes) {
  const Bytes size = bytes < least_lone_tensor ? band.page : round_up(bytes, small_piece);
  const std::optional<Range> room = band.open.best_fit(size + segment_gap);
  if (!room || !take_piece(band, {room->start, size})) return std::nullopt;
  band.open.cut({room->start, size + segment_gap});
  return Range{room->start, size};
}

std::optional<Range> PyTorchCache::map_pages(Band& band, Bytes bytes) {
  const std::optional<Range> room = band.open.first_fit(bytes);
  if (!room) return std::nullopt;
  const Range block{room->start, bytes};
  for (auto page = page_of(block.start, band.page); page < block.end(); page += band.page) {
    if (!band.pieces.contains(page) && !take_piece(band, {page, band.page})) return std::nullopt;
  }
  return block;
}

std::optional<Range> PyTorchCache::grow(Band& band, Bytes bytes) {
  return expandable_ ? map_pages(band, bytes) : add_segment(band, bytes);
}

std::optional<std::uint64_t> PyTorchCache::allocate(Bytes bytes) {
  if (bytes > band_span) return std::nullopt;
  bytes = round_up(std::max<Bytes>(bytes, 1), tensor_alignment);
  Band& band = band_of(bytes);
  std::optional<Range> block = best_hole(band, bytes);
  if (!block) block = grow(band, bytes);
  if (!block) {
    empty();
    block = grow(band, bytes);
  }
  if (!block) {
    empty();
    return std::nullopt;
  }
  if (block->size - bytes >= band.least_hole) block->size = bytes;
  band.idle.cut(*block);
  if (expandable_) band.open.cut(*block);
  blocks_.emplace(block->start, block->size);
  return block->start;
}

void PyTorchCache::free(std::uint64_t address) {
  const Range block{address, blocks_.extract(address).mapped()};
  Band& band = band_of(block.size);
  band.idle.give(block);
  if (expandable_) band.open.give(block);
  may_be_idle_ = true;
}

void PyTorchCache::empty() {
  if (!std::exchange(may_be_idle_, false)) return;
  for (Band& band : bands_) {
    std::erase_if(band.pieces, [&](const auto& entry) {
      const Range piece{entry.first, entry.second};
      if (!band.idle.cut(piece)) return false;
      if (!expandable_) band.open.give({piece.start, piece.size + segment_gap});
      reserved_ -= piece.size;
      supplier_.give_back(piece);
      return true;
    });
  }
}

}  // namespace cudapool
