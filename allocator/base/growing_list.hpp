#pragma once

#include <atomic>
#include <utility>

#include "allocator/base/locking.hpp"

namespace cudapool {

// Items are only ever added, and keep their address. So walking the list takes no lock.
template <typename Item>
class GrowingList {
  struct Node {
    template <typename... Arguments>
    explicit Node(Arguments&&... arguments) : item{std::forward<Arguments>(arguments)...} {}

    Item item;
    std::atomic<Node*> next{nullptr};
  };

 public:
  class Iterator {
   public:
    explicit Iterator(Node* node) : node_{node} {}
    Item& operator*() const { return node_->item; }
    void operator++() { node_ = node_->next.load(std::memory_order_acquire); }
    bool operator==(const Iterator&) const = default;

   private:
    Node* node_;
  };

  GrowingList() = default;
  GrowingList(const GrowingList&) = delete;
  GrowingList& operator=(const GrowingList&) = delete;
  ~GrowingList() {
    for (Node* node = first_.load(); node != nullptr;)
      delete std::exchange(node, node->next.load());
  }

  // Throws std::bad_alloc.
  template <typename... Arguments>
  Item& add(Arguments&&... arguments) {
    auto* node = new Node{std::forward<Arguments>(arguments)...};
    const Guard guard{mutex_};
    std::exchange(end_, &node->next)->store(node, std::memory_order_release);
    return node->item;
  }

  [[nodiscard]] Iterator begin() const { return Iterator{first_.load(std::memory_order_acquire)}; }
  [[nodiscard]] Iterator end() const { return Iterator{nullptr}; }

 private:
  std::atomic<Node*> first_{nullptr};
  Mutex mutex_;
  std::atomic<Node*>* end_ GUARDED_BY(mutex_) = &first_;
};

}  // namespace cudapool
