#include "learn/store/records.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <bit>
#include <cstring>

#include "core/fail.hpp"
#include "core/region.hpp"

namespace plait::learn {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view magic = "PLAITREC";
constexpr int format_version = 1;
constexpr std::size_t word = sizeof(std::int64_t);

std::string_view bytes_of(const std::int64_t& number) {
  return {reinterpret_cast<const char*>(&number), word};
}

/// Passes all but the closing checksum to `sink`, and returns that.
std::uint64_t write_body(const Records& records, const Sink& sink) {
  XXH3_state_t hash{};
  XXH3_64bits_reset(&hash);
  const auto put = [&](std::string_view bytes) {
    static constexpr std::array<char, word> zeros{};
    for (const auto part : {bytes, std::string_view(zeros.data(), -bytes.size() % word)}) {
      if (part.empty()) continue;
      XXH3_64bits_update(&hash, part.data(), part.size());
      sink(part);
    }
  };
  const auto put_number = [&](std::int64_t number) { put(bytes_of(number)); };

  put(magic);
  put_number(format_version);
  put_number(std::ssize(records));
  for (const auto& [name, record] : records) {
    const Array& array = record.array;
    put_number(std::ssize(name));
    put(name);
    put_number(static_cast<std::int64_t>(array.dtype));
    put_number(std::ssize(array.shape));
    for (const std::int64_t extent : array.shape) put_number(extent);
    put({static_cast<const char*>(array.data), array.bytes()});
  }
  return XXH3_64bits_digest(&hash);
}

class Cursor {
 public:
  Cursor(std::string_view bytes, const std::string& origin) : rest_(bytes), origin_(origin) {}

  void expect(bool holds, const char* problem = "it is cut short or garbled") const {
    if (!holds) fail(ErrorCode::corrupt_data, "{} is damaged: {}", origin_, problem);
  }

  std::string_view take(std::size_t size) {
    expect(size <= rest_.size() && round_up(size, word) <= rest_.size());
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(round_up(size, word));
    return taken;
  }

  std::uint64_t number(std::uint64_t limit = INT64_MAX) {
    std::uint64_t value = 0;
    std::memcpy(&value, take(word).data(), word);
    expect(value <= limit);
    return value;
  }

  [[nodiscard]] std::size_t left() const { return rest_.size(); }

 private:
  std::string_view rest_;
  const std::string& origin_;
};

}  // namespace

std::uint64_t checksum(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

std::uint64_t checksum(const Records& records) {
  return write_body(records, [](std::string_view) {});
}

void check_version(std::int64_t found, int known, const std::string& origin) {
  if (found > known) {
    fail(ErrorCode::corrupt_data,
         "{} has version {} of its format, and this Plait reads up to {}; upgrade Plait", origin,
         found, known);
  }
}

void write_records(const Records& records, const Sink& sink) {
  sink(bytes_of(static_cast<std::int64_t>(write_body(records, sink))));
}

Records read_records(std::string_view bytes, const std::shared_ptr<const void>& owner,
                     const std::string& origin) {
  Cursor cursor(bytes, origin);
  cursor.expect(cursor.take(magic.size()) == magic, "it does not start as Plait's state does");
  check_version(static_cast<std::int64_t>(cursor.number()), format_version, origin);
  Records records;
  for (std::uint64_t left = cursor.number(); left > 0; --left) {
    const std::string name(cursor.take(cursor.number()));
    Array array{.dtype = static_cast<DType>(cursor.number(dtype_table.size() - 1)), .shape = {}};
    std::size_t size = info(array.dtype).bytes;
    for (std::uint64_t axes = cursor.number(Shape::max_rank); axes > 0; --axes) {
      array.shape.push_back(static_cast<std::int64_t>(cursor.number()));
      cursor.expect(!__builtin_mul_overflow(size, array.shape.back(), &size));
    }
    array.data = const_cast<char*>(cursor.take(size).data());
    records[name] = {array, owner};
  }
  cursor.expect(cursor.left() == word);
  cursor.expect(cursor.number(UINT64_MAX) == checksum(bytes.substr(0, bytes.size() - word)),
                "its checksum differs");
  return records;
}

Record new_record(DType dtype, const Shape& shape) {
  const std::shared_ptr<std::byte[]> memory(new std::byte[shape.count() * info(dtype).bytes]);
  return {{memory.get(), dtype, {}, shape}, memory};
}

const Array& required_record(const Records& records, const std::string& name, DType dtype,
                             std::int64_t count) {
  const auto found = records.find(name);
  if (found == records.end() || found->second.array.dtype != dtype ||
      (count >= 0 && found->second.array.count() != count)) {
    fail(ErrorCode::invalid_argument,
         "the checkpoint has no '{}' of the type and size that this configuration needs", name);
  }
  return found->second.array;
}

void add_under(Records& all, const std::string& prefix, const Records& part) {
  for (const auto& [name, record] : part) all[prefix + name] = record;
}

Records records_under(const Records& all, const std::string& prefix) {
  Records part;
  for (auto at = all.lower_bound(prefix); at != all.end() && at->first.starts_with(prefix); ++at) {
    part[at->first.substr(prefix.size())] = at->second;
  }
  return part;
}

}  // namespace plait::learn
