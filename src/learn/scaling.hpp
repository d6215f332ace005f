#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "learn/specs.hpp"

namespace plait::learn {

/// Converts between the caller's units and the network's, for a list of tensors.
class Scales {
 public:
  enum class Way : std::uint8_t {
    in,   ///< (value - mean) / deviation
    out,  ///< The reverse.
    divide,
    multiply,
  };

  Scales() = default;
  /// `key` is that of the configuration.
  Scales(const std::vector<std::optional<Scale>>& scales, std::string_view key);

  [[nodiscard]] bool has(std::size_t i) const { return i < entries_.size() && entries_[i]; }

  /// Throws if there are scales for more tensors than this.
  void check_count(std::size_t count) const {
    if (entries_.size() > count) refuse_count(count);
  }

  /// For tensor `i`, which the network takes or gives in this shape. Empty if it has no scale.
  [[nodiscard]] std::optional<Affine> map(std::size_t i, const Shape& shape, Way way) const;

 private:
  struct Entry {
    Scale scale;
    std::vector<double> inverse;
    std::vector<double> zeros;
  };

  [[noreturn]] void refuse_count(std::size_t count) const;
  [[nodiscard]] std::int64_t repeat(const Scale& scale, const Shape& shape) const;

  std::vector<std::optional<Entry>> entries_;
  std::string_view key_;
};

}  // namespace plait::learn
