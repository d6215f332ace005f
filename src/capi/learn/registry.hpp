#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace plait::capi {

/// Objects by name. Finding one allocates nothing and takes only that object's own lock, so threads
/// with different objects share no cache line that is written.
///
/// That is safe because a slot is reused but never freed. Nor has the registry a destructor: exit
/// handlers and other threads may call until the process ends.
template <class T>
class Registry {
 public:
  /// The right to use an object, for as long as this lives.
  struct Held {
    std::unique_lock<std::mutex> lock;
    T* object = nullptr;  ///< Null if there is none of that name.
  };

  Held find(std::string_view name) {
    const std::size_t hash = hash_of(name);
    for (Slot* slot = first(hash); slot != nullptr; slot = slot->next) {
      if (slot->hash.load(std::memory_order_relaxed) != hash) continue;
      std::unique_lock lock(slot->mutex);
      if (slot->object && slot->name == name) return {std::move(lock), &*slot->object};
    }
    return {};
  }

  /// Replaces an object of the same name, once the call that uses it has ended.
  void put(std::string name, T object) {
    const std::size_t hash = hash_of(name);
    std::optional<T> other(std::move(object));  // The old one dies here, outside the locks.
    const std::scoped_lock writing(writers_);
    Slot* slot = slot_of(name);
    if (slot == nullptr) slot = free_slot(hash);
    const std::scoped_lock lock(slot->mutex);
    slot->name = std::move(name);
    slot->object.swap(other);
    slot->hash.store(hash, std::memory_order_relaxed);
  }

  /// Returns whether there was one.
  bool erase(std::string_view name) {
    std::optional<T> old;
    const std::scoped_lock writing(writers_);
    Slot* slot = slot_of(name);
    if (slot == nullptr) return false;
    const std::scoped_lock lock(slot->mutex);
    slot->object.swap(old);
    return true;
  }

  std::vector<std::string> names() {
    std::vector<std::string> all;
    const std::scoped_lock writing(writers_);
    for (std::size_t bucket = 0; bucket < buckets_.size(); ++bucket) {
      for (const Slot* slot = first(bucket); slot != nullptr; slot = slot->next) {
        if (slot->object) all.push_back(slot->name);
      }
    }
    return all;
  }

 private:
  /// `name`, and whether there is an object, change under both `mutex` and `writers_`.
  struct alignas(64) Slot {
    Slot* next = nullptr;
    std::atomic<std::size_t> hash{0};
    alignas(64) std::mutex mutex{};
    std::string name{};
    std::optional<T> object{};
  };

  static std::size_t hash_of(std::string_view name) { return std::hash<std::string_view>()(name); }

  std::atomic<Slot*>& bucket(std::size_t hash) { return buckets_[hash % buckets_.size()]; }
  Slot* first(std::size_t hash) { return bucket(hash).load(std::memory_order_acquire); }

  Slot* slot_of(std::string_view name) {
    Slot* slot = first(hash_of(name));
    while (slot != nullptr && !(slot->object && slot->name == name)) slot = slot->next;
    return slot;
  }

  Slot* free_slot(std::size_t hash) {
    for (Slot* slot = first(hash); slot != nullptr; slot = slot->next) {
      if (!slot->object) return slot;
    }
    auto* slot = new Slot{.next = first(hash)};
    bucket(hash).store(slot, std::memory_order_release);
    return slot;
  }

  std::mutex writers_;
  std::array<std::atomic<Slot*>, 256> buckets_{};
};

}  // namespace plait::capi
