#include "profile/accounts/pool_map.hpp"

namespace cudapool {

void PoolMap::add(Chunk& chunk) noexcept {
  if (!chunk.is_range()) return add(chunk, {0, chunk.size()});
  for (Span run = chunk.pages->mapped_from(0); !run.empty();
       run = chunk.pages->mapped_from(run.end)) {
    add(chunk, run);
  }
}

void PoolMap::add(Chunk& chunk, Span part) noexcept {
  constexpr std::size_t samples = cell_count * cell_samples;
  constexpr Bytes narrowest_cells = 4;
  const bool wide = part.size() * cell_count >= total_ * narrowest_cells;
  if (const std::size_t cell = (sample_ + cell_samples / 2) / cell_samples;
      cell != 0 && cell < cell_count && (wide || after_wide_chunk_)) {
    cells_[cell].starts_chunk = true;
  }
  after_wide_chunk_ = wide;

  for (; sample_ < samples; ++sample_) {
    const Bytes position = total_ * (2 * sample_ + 1) / (2 * samples);
    if (position >= drawn_ + part.size()) break;
    const State state = chunk.block_at(part.begin + position - drawn_).state;
    Cell& cell = cells_[sample_ / cell_samples];
    (state == State::live || state == State::claimed ? cell.live : cell.idle) = true;
  }
  drawn_ += part.size();
}

std::string PoolMap::draw() const {
  std::string line;
  for (const Cell& cell : cells_) {
    if (!cell.live && !cell.idle) break;
    if (cell.starts_chunk) line += '|';
    if (cell.live) {
      line += cell.idle ? '+' : '#';
    } else {
      line += '.';
    }
  }
  return line;
}

}  // namespace cudapool
