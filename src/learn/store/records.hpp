#pragma once

// Named arrays, in memory and in the format of docs/formats/checkpoint.md.

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "learn/network.hpp"

namespace plait::learn {

std::uint64_t checksum(std::string_view bytes);
std::uint64_t checksum(const Records& records);

/// Refuses a format that is newer than this library.
void check_version(std::int64_t found, int known, const std::string& origin);

using Sink = std::function<void(std::string_view)>;
void write_records(const Records& records, const Sink& sink);

/// The records point into `bytes`, which `owner` keeps alive and which start at a multiple of 8.
Records read_records(std::string_view bytes, const std::shared_ptr<const void>& owner,
                     const std::string& origin);

/// An uninitialised array on the host.
Record new_record(DType dtype, const Shape& shape);

template <class T>
Record record_of(std::vector<T> values) {
  const auto owner = std::make_shared<std::vector<T>>(std::move(values));
  return {Array::of(*owner), owner};
}

/// Throws unless the record is there, with this type and, unless that is -1, this many elements.
const Array& required_record(const Records& records, const std::string& name, DType dtype,
                             std::int64_t count = -1);

template <class T>
std::span<const T> values_of(const Records& records, const std::string& name,
                             std::int64_t count = -1) {
  return required_record(records, name, dtype_of<T>(), count).template as<const T>();
}

/// Puts `prefix` before each name.
void add_under(Records& all, const std::string& prefix, const Records& part);

/// Those whose names start with `prefix`, without it.
Records records_under(const Records& all, const std::string& prefix);

}  // namespace plait::learn
