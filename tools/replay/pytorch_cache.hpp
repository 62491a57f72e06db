// A model of where PyTorch's cache puts tensors that are all on one stream, and of what it takes
// from CUDA for them.
#pragma once

#include <array>
#include <functional>
#include <unordered_map>

#include "allocator/base/bytes.hpp"
#include "tools/replay/ranges.hpp"

namespace cudapool {

class PyTorchCache {
 public:
  // A piece is a segment, or one page of an expandable segment. Its addresses are the model's own.
  struct Supplier {
    std::function<bool(Range piece)> take;
    std::function<void(Range piece)> give_back;
  };

  PyTorchCache(bool expandable, Supplier supplier);

  // When refused, it empties itself and tries once more. Throws std::runtime_error if the tensors
  // need more pieces than any card has room for.
  std::optional<std::uint64_t> allocate(Bytes bytes);
  void free(std::uint64_t address);
  // Gives back each piece that holds no tensor.
  void empty();
  [[nodiscard]] Bytes reserved() const { return reserved_; }

 private:
  // Small and large tensors never share a piece.
  struct Band {
    Bytes page = 0;
    Bytes least_hole = 0;  // a block takes a smaller rest with it
    Ranges idle{};         // in pieces
    Ranges open{};         // addresses with no segment or, if expandable, with no tensor
    std::map<std::uint64_t, Bytes> pieces{};
  };

  Band& band_of(Bytes bytes);
  [[nodiscard]] std::optional<Range> best_hole(const Band& band, Bytes bytes) const;
  std::optional<Range> grow(Band& band, Bytes bytes);
  std::optional<Range> add_segment(Band& band, Bytes bytes);
  std::optional<Range> map_pages(Band& band, Bytes bytes);
  bool take_piece(Band& band, Range piece);

  bool expandable_;
  Supplier supplier_;
  std::array<Band, 2> bands_;
  std::unordered_map<std::uint64_t, Bytes> blocks_;
  Bytes reserved_ = 0;
  bool may_be_idle_ = false;
};

}  // namespace cudapool
