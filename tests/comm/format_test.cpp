// The layouts of docs/formats/hosts.md.

#include <gmock/gmock.h>

#include <cstring>

#include "comm/call.hpp"
#include "comm/envelope.hpp"

namespace plait::comm {
namespace {

/// `masks` leaves out the unused bytes.
template <class Record, std::size_t Words = sizeof(Record) / 8>
std::array<std::uint64_t, Words> words_of(const Record& record,
                                          std::array<std::uint64_t, Words> masks) {
  std::array<std::uint64_t, Words> words{};
  std::memcpy(words.data(), &record, sizeof record);
  for (std::size_t i = 0; i < Words; ++i) words[i] &= masks[i];
  return words;
}

constexpr std::uint64_t all = ~std::uint64_t{0};
constexpr std::uint64_t type_mask = ~std::uint64_t{0xFF00};

TEST(Format, CallRecord) {
  const Call call{Kind::reduce, Op::max, 1, true, 7, DType::float32, 48, 9};
  EXPECT_THAT(words_of(call, {all, type_mask, all, all}),
              testing::ElementsAre(0x0000'0007'0101'0402, 0x0000'0004'0000'000C, 48, 9));
}

TEST(Format, Envelope) {
  const Postmark postmark{3,
                          {.kind = Envelope::Kind::offer,
                           .coded = true,
                           .id = 5,
                           .type = DType::float64,
                           .tag = 6,
                           .bytes = 80}};
  EXPECT_THAT(words_of(postmark, {all, 0xFFFF'FFFF'0000'06FF, type_mask, all, all}),
              testing::ElementsAre(3, 0x0000'0005'0000'0401, 0x0000'0008'0000'000D, 6, 80));
}

}  // namespace
}  // namespace plait::comm
