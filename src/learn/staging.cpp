#include "learn/staging.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/region.hpp"
#include "learn/messages.hpp"

namespace plait::learn {
namespace {

bool is_wide_float(DType dtype) { return dtype == DType::float32 || dtype == DType::float64; }

bool is_plain(const TensorView& tensor) {
  const auto address = reinterpret_cast<std::uintptr_t>(tensor.data());
  return tensor.contiguous() && (address & (tensor.type().bytes - 1)) == 0;
}

void check_tensor(const TensorView& tensor, std::string_view name) {
  const DType dtype = tensor.dtype();
  if (!is_float(dtype) && dtype != DType::int32 && dtype != DType::int64 && dtype != DType::uint8 &&
      dtype != DType::boolean) {
    fail(ErrorCode::invalid_type,
         "the {} holds {}; use float32, float64, float16, bfloat16, int32, int64, uint8 or bool",
         name, info(dtype).name);
  }
  if (tensor.device() != Device{} && !is_plain(tensor)) {
    fail(ErrorCode::invalid_argument, "the {} lies on a GPU, and must then be contiguous", name);
  }
}

/// Whether each axis of `coarse` is made of whole axes of `fine`.
bool is_joined_from(const Shape& coarse, const Shape& fine) {
  std::int64_t wanted = 1;
  std::int64_t reached = 1;
  std::size_t next = 0;
  for (const std::int64_t extent : coarse) {
    wanted *= extent;
    while (reached < wanted && next < fine.size()) reached *= fine[next++];
    if (reached != wanted) return false;
  }
  return true;
}

}  // namespace

Shape shape_of(const TensorView& tensor) {
  Shape shape;
  for (const Axis& axis : tensor.axes()) shape.push_back(axis.extent);
  return shape;
}

void check_same_layout(const Shape& given, std::string_view name, const Shape& expected,
                       std::string_view other) {
  if (given == expected) return;
  const bool is_transposed =
      std::ranges::is_permutation(given, expected) && given[0] != expected[0];
  if (given.count() != expected.count() || is_transposed ||
      !(given.count() == 0 || is_joined_from(given, expected) || is_joined_from(expected, given))) {
    fail(ErrorCode::invalid_argument,
         "the {} has the shape {}, but {} has the shape {}; they must agree, and nothing is "
         "broadcast or transposed",
         name, describe(given), other, describe(expected));
  }
}

Array Stage::take(const TensorView& tensor, std::string_view name) {
  check_tensor(tensor, name);
  Array array{tensor.data(), tensor.dtype(), tensor.device(), shape_of(tensor)};
  if (!is_plain(tensor)) {
    array = packed_.resize(runtime_->processor({}), array.dtype, array.shape);
    Region(tensor).read(array.data);
  }
  return move(array);
}

Array Stage::move(const Array& array) {
  if (array.device == processor_->device()) return array;
  copy(array, moved_.resize(*processor_, array.dtype, array.shape));
  return *moved_;
}

Array Stage::convert(const Array& values, DType dtype, const std::optional<Affine>& map) {
  if (!map && values.dtype == dtype) return values;
  const Array& result = converted_.resize(*processor_, dtype, values.shape);
  if (!map) {
    processor_->copy(values, result);
  } else if (is_wide_float(values.dtype) && is_wide_float(dtype)) {
    processor_->rescale(values, *map, result);
  } else {
    processor_->copy(values, widened_.resize(*processor_, DType::float64, values.shape));
    processor_->rescale(*widened_, *map, *widened_);
    processor_->copy(*widened_, result);
  }
  return result;
}

void Stage::check_target(const TensorView& target, std::string_view name, const Array& result) {
  check_tensor(target, name);
  if (target.read_only() || Region(target).may_repeat()) {
    fail(ErrorCode::invalid_argument, "the {} array is read-only, or its elements overlap", name);
  }
  if (target.count() != result.count()) {
    fail(ErrorCode::invalid_argument,
         "the {} array has the shape {}, but the result has the shape {}; they must have equally "
         "many elements",
         name, describe(shape_of(target)), describe(result.shape));
  }
  const bool is_narrow = target.dtype() == DType::uint8 || target.dtype() == DType::boolean;
  if (target.dtype() != result.dtype && !is_float(target.dtype()) &&
      (is_float(result.dtype) || is_narrow)) {
    fail(ErrorCode::invalid_type, "the {} array holds {}, but the result is {}", name,
         info(target.dtype()).name, info(result.dtype).name);
  }
}

void Stage::give(const Array& result, const TensorView& target, const std::optional<Affine>& map) {
  const Array values = map ? convert(result, target.dtype(), map) : result;
  if (is_plain(target)) {
    if (values.data == target.data() && values.dtype == target.dtype()) return;
    return copy(values, {target.data(), target.dtype(), target.device(), values.shape});
  }
  copy(values, packed_.resize(runtime_->processor({}), target.dtype(), values.shape));
  Region(target).write(packed_->data);
}

Array Stage::in_place(const TensorView& target) {
  if (!is_plain(target) || target.read_only()) return {};
  return {target.data(), target.dtype(), target.device(), {target.count()}};
}

void Stage::copy(const Array& from, const Array& to) {
  const Device device = from.device == Device{} ? to.device : from.device;
  (device == processor_->device() ? *processor_ : runtime_->processor(device)).copy(from, to);
}

std::span<Array> Stages::take(Tensors tensors, std::string_view name) {
  arrays_.resize(tensors.size());
  for (std::size_t i = 0; i < tensors.size(); ++i) arrays_[i] = (*this)[i].take(tensors[i], name);
  return arrays_;
}

}  // namespace plait::learn
