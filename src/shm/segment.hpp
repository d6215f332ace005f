#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>

#include "shm/descriptor.hpp"

namespace plait::shm {

/// Mapped anonymous shared memory. It is gone when its last process is, however that ends.
class Segment {
 public:
  /// Zero-filled. Peers that are told its id can fetch it for as long as it lives here.
  static std::shared_ptr<Segment> create(std::size_t bytes);

  /// One that this process created, or null.
  static std::shared_ptr<Segment> find(std::uint64_t id);

  /// Maps what a peer has sent.
  Segment(std::uint64_t id, Descriptor file);

  Segment(const Segment&) = delete;
  Segment& operator=(const Segment&) = delete;
  ~Segment();

  [[nodiscard]] std::uint64_t id() const { return id_; }
  [[nodiscard]] std::byte* data() const { return data_; }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  /// Calls `use` with the descriptor, which stays open meanwhile, or with -1.
  template <class Use>
  auto with_descriptor(Use use) const {
    const std::scoped_lock lock(closing_);
    return use(file_.get());
  }

  /// Gets real pages now, so that a lack of memory is an error here and not a signal later.
  void reserve(std::size_t offset, std::size_t bytes) const;

  /// Gives all pages back, though peers may still have them mapped.
  void discard() const noexcept;

  /// Once nobody will fetch, reserve or discard it, it needs no descriptor.
  void close_descriptor() {
    const std::scoped_lock lock(closing_);
    file_ = {};
  }

 private:
  std::uint64_t id_;
  mutable std::mutex closing_;
  Descriptor file_;
  std::byte* data_ = nullptr;
  std::size_t bytes_ = 0;
};

}  // namespace plait::shm
