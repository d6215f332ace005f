#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "learn/network.hpp"

namespace plait::learn {

/// The zip file that every format of PyTorch is.
struct Archive {
  enum class Kind : std::uint8_t { torchscript, exported, compiled, pickled };

  std::string origin;  ///< For messages.
  Kind kind = Kind::pickled;
  std::map<std::string, std::string> files;  ///< By their paths below the one top folder.

  /// Checks every file's checksum.
  static Archive read(std::string_view bytes, const std::string& origin);

  [[nodiscard]] std::string write() const;

  /// Throws if it is missing.
  [[nodiscard]] const std::string& file(const std::string& path) const;

  [[nodiscard]] Attachments attachments() const;

  /// For an exported program. Plait's earlier attachments go, and the user's stay.
  void attach(const Attachments& later);

  [[noreturn]] void refuse_damaged(std::string_view reason) const;
};

/// The user's own among `earlier`, and all of `later`.
Attachments merge_attachments(Attachments earlier, const Attachments& later);

}  // namespace plait::learn
