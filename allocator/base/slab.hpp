#pragma once

#include <array>
#include <cstddef>
#include <new>
#include <utility>

namespace cudapool {

// Nodes that stay constructed, and keep their address, for as long as the slab lives.
// `Node` links the spare ones through its member `next_spare`.
template <typename Node, std::size_t page_nodes>
class Slab {
 public:
  Slab() = default;
  Slab(const Slab&) = delete;
  Slab& operator=(const Slab&) = delete;
  ~Slab() {
    while (pages_ != nullptr) delete std::exchange(pages_, pages_->next);
  }

  // Makes sure that the next `count` calls of take() succeed. False if the host is out of memory.
  bool reserve(std::size_t count) noexcept { return spare_count_ >= count || add_page(); }
  // Keeps spare nodes out of what reserve() counts, until they are put back.
  void set_aside(std::size_t count) noexcept { spare_count_ -= count; }
  void put_back(std::size_t count) noexcept { spare_count_ += count; }

  Node& take() noexcept {
    --spare_count_;
    return *std::exchange(spare_, spare_->next_spare);
  }

  void put(Node& node) noexcept {
    node.next_spare = std::exchange(spare_, &node);
    ++spare_count_;
  }

 private:
  struct Page {
    std::array<Node, page_nodes> nodes;
    Page* next = nullptr;
  };

  [[gnu::noinline]] bool add_page() noexcept {
    auto* page = new (std::nothrow) Page;
    if (page == nullptr) return false;
    page->next = std::exchange(pages_, page);
    for (auto node = page->nodes.rbegin(); node != page->nodes.rend(); ++node) put(*node);
    return true;
  }

  Node* spare_ = nullptr;
  std::size_t spare_count_ = 0;
  Page* pages_ = nullptr;
};

}  // namespace cudapool
