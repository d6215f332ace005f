#pragma once

#include <array>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

namespace plait {

/// The values appear in stored formats, so they never change.
enum class DType : std::uint8_t {
  opaque = 0,  ///< Any other type: it can be moved, but not reduced.
  boolean,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  float16,
  bfloat16,
  float32,
  float64,
  complex32,
  complex64,
  complex128,
  float8_e4m3fn,
  float8_e4m3fnuz,
  float8_e5m2,
  float8_e5m2fnuz,
};

enum class DTypeClass : std::uint8_t { opaque, boolean, integer, real, complex };

struct DTypeInfo {
  std::string_view name;  ///< As NumPy and PyTorch spell it.
  std::size_t bytes;
  DTypeClass kind;
};

inline constexpr auto dtype_table = std::to_array<DTypeInfo>({
    {"opaque", 1, DTypeClass::opaque},        {"bool", 1, DTypeClass::boolean},
    {"int8", 1, DTypeClass::integer},         {"int16", 2, DTypeClass::integer},
    {"int32", 4, DTypeClass::integer},        {"int64", 8, DTypeClass::integer},
    {"uint8", 1, DTypeClass::integer},        {"uint16", 2, DTypeClass::integer},
    {"uint32", 4, DTypeClass::integer},       {"uint64", 8, DTypeClass::integer},
    {"float16", 2, DTypeClass::real},         {"bfloat16", 2, DTypeClass::real},
    {"float32", 4, DTypeClass::real},         {"float64", 8, DTypeClass::real},
    {"complex32", 4, DTypeClass::complex},    {"complex64", 8, DTypeClass::complex},
    {"complex128", 16, DTypeClass::complex},  {"float8_e4m3fn", 1, DTypeClass::real},
    {"float8_e4m3fnuz", 1, DTypeClass::real}, {"float8_e5m2", 1, DTypeClass::real},
    {"float8_e5m2fnuz", 1, DTypeClass::real},
});

constexpr const DTypeInfo& info(DType dtype) {
  return dtype_table.at(static_cast<std::size_t>(dtype));
}

template <class T>
consteval DType dtype_of() {
  using U = std::remove_cv_t<T>;
  static_assert(std::is_trivially_copyable_v<U>, "only trivially copyable types can be moved");
  if (std::is_same_v<U, bool>) return DType::boolean;
  if (std::is_same_v<U, float>) return DType::float32;
  if (std::is_same_v<U, double>) return DType::float64;
  if (std::is_same_v<U, std::complex<float>>) return DType::complex64;
  if (std::is_same_v<U, std::complex<double>>) return DType::complex128;
  if (std::is_integral_v<U>) {
    constexpr bool is_signed = std::is_signed_v<U>;
    if (sizeof(U) == 1) return is_signed ? DType::int8 : DType::uint8;
    if (sizeof(U) == 2) return is_signed ? DType::int16 : DType::uint16;
    if (sizeof(U) == 4) return is_signed ? DType::int32 : DType::uint32;
    if (sizeof(U) == 8) return is_signed ? DType::int64 : DType::uint64;
  }
  return DType::opaque;
}

/// A dtype with its size, which only an opaque type has to state.
struct ElementType {
  DType dtype = DType::opaque;
  std::uint16_t tag = 0;  ///< Tells opaque types of one size apart; ranks must agree on it too.
  std::uint32_t bytes = 1;

  constexpr ElementType() = default;
  constexpr ElementType(DType type)
      : dtype(type), bytes(static_cast<std::uint32_t>(info(type).bytes)) {}
  constexpr ElementType(DType type, std::uint32_t size, std::uint16_t opaque_tag = 0)
      : dtype(type), tag(opaque_tag), bytes(size) {}

  template <class T>
  static constexpr ElementType of() {
    return {dtype_of<T>(), sizeof(T)};
  }

  bool operator==(const ElementType&) const = default;
};

}  // namespace plait
