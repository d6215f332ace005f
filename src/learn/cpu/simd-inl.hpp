// What the learner's Highway kernels share. Highway includes this once for each instruction set.

#if defined(PLAIT_LEARN_SIMD_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_LEARN_SIMD_INL
#undef PLAIT_LEARN_SIMD_INL
#else
#define PLAIT_LEARN_SIMD_INL
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstdint>

// An array of vectors stays in registers only if all loops over it vanish.
#define PLAIT_UNROLLED _Pragma("GCC unroll 32")
#define PLAIT_INLINED __attribute__((always_inline)) HWY_ATTR

HWY_BEFORE_NAMESPACE();
namespace plait::learn::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using Tag = hn::ScalableTag<T>;
template <class T>
using Vector = hn::Vec<Tag<T>>;
template <class T>
constexpr std::int64_t lanes = hn::MaxLanes(Tag<T>());

template <class T>
HWY_INLINE Vector<T> all(double value) {
  return hn::Set(Tag<T>(), static_cast<T>(value));
}

template <class T>
HWY_INLINE Vector<T> load(const T* from) {
  return hn::LoadU(Tag<T>(), from);
}

#if HWY_MEM_OPS_MIGHT_FAULT && HWY_TARGET != HWY_SCALAR
// Fewer lanes than a vector has, by halves: a masked access might fault here, and is slow.

template <class D, class T>
HWY_INLINE hn::Vec<D> load_part(D d, const T* from, std::int64_t count) {
  if constexpr (constexpr std::int64_t half = hn::MaxLanes(D()) / 2; half == 0) {
    return hn::Zero(d);
  } else {
    const hn::Half<D> dh;
    const auto rest = load_part(dh, from + (count & half), count);
    return (count & half) != 0 ? hn::Combine(d, rest, hn::LoadU(dh, from))
                               : hn::Combine(d, hn::Zero(dh), rest);
  }
}

template <class D, class T>
HWY_INLINE void store_part(D /*d*/, hn::Vec<D> value, T* to, std::int64_t count) {
  if constexpr (constexpr std::int64_t half = hn::MaxLanes(D()) / 2; half > 0) {
    const hn::Half<D> dh;
    auto rest = hn::LowerHalf(dh, value);
    if ((count & half) != 0) {
      hn::StoreU(rest, dh, to);
      rest = hn::UpperHalf(dh, value);
    }
    store_part(dh, rest, to + (count & half), count);
  }
}
#else
template <class D, class T>
HWY_INLINE hn::Vec<D> load_part(D d, const T* from, std::int64_t count) {
  return hn::MaskedLoad(hn::FirstN(d, count), d, from);
}

template <class D, class T>
HWY_INLINE void store_part(D d, hn::Vec<D> value, T* to, std::int64_t count) {
  hn::BlendedStore(value, hn::FirstN(d, count), d, to);
}
#endif

/// The first `count` lanes, and then zeros.
template <class T>
HWY_INLINE Vector<T> load(const T* from, std::int64_t count) {
  if (HWY_LIKELY(lanes<T> == 1 || count == lanes<T>)) return load(from);
  return load_part(Tag<T>(), from, count);
}

template <class T>
HWY_INLINE void store(Vector<T> value, T* to, std::int64_t count = lanes<T>) {
  if (HWY_LIKELY(lanes<T> == 1 || count == lanes<T>)) return hn::StoreU(value, Tag<T>(), to);
  store_part(Tag<T>(), value, to, count);
}

/// Asks for a line in the first or second cache. Any address will do.
template <int Cache = 2>
HWY_INLINE void fetch(const void* near, std::int64_t bytes_on) {
  const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(near) + bytes_on;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): it may lie outside any array.
  __builtin_prefetch(reinterpret_cast<void*>(address), 0, 4 - Cache);
}

/// Calls `visit(first, count)` for each vector of `size` elements.
template <class T, class Visit>
HWY_INLINE void for_each_vector(std::int64_t size, const Visit& visit) {
  std::int64_t first = 0;
  for (; first + lanes<T> <= size; first += lanes<T>) visit(first, lanes<T>);
  if (lanes<T> > 1 && first < size) visit(first, size - first);
}

/// Unlike Max, this keeps a NaN.
template <class V>
HWY_INLINE V relu(V x) {
  return hn::IfThenZeroElse(hn::Lt(x, hn::Zero(hn::DFromV<V>())), x);
}

/// 1 above zero, and otherwise 0 or NaN.
template <class V>
HWY_INLINE V relu_slope(V x) {
  const hn::DFromV<V> d;
  return hn::IfThenElse(hn::Gt(x, hn::Zero(d)), hn::Set(d, 1), relu(x));
}

}  // namespace plait::learn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
