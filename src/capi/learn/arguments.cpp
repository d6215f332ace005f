#include "capi/learn/arguments.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "capi/tensor.hpp"
#include "learn/messages.hpp"
#include "plait/core/error.hpp"

namespace plait::capi {
namespace {

static_assert(PLAIT_MAX_LEARN_DIM == learn::Shape::max_rank);

/// The one place that decides where a caller's pointer leads.
Device device_of(const void* /*data*/) { return {}; }

[[noreturn]] void refuse_argument(const char* name, const std::string& problem,
                                  ErrorCode code = ErrorCode::invalid_argument) {
  throw Error(code, std::string("the argument ") + name + problem);
}

void check_dim(std::size_t dim, const char* name) {
  if (dim <= PLAIT_MAX_LEARN_DIM) return;
  refuse_argument(name, " has " + std::to_string(dim) + " dimensions; the limit is " +
                            std::to_string(PLAIT_MAX_LEARN_DIM));
}

bool is_cuda_index(int device) {
  return device >= 0 && device <= std::numeric_limits<decltype(Device::index)>::max();
}

}  // namespace

TensorView view_of(const plait_tensor_t& tensor, const char* name) {
  check_dim(tensor.dim, name);
  try {
    return to_view(tensor, device_of(tensor.data));
  } catch (const Error& error) {
    refuse_argument(name, std::string(": ") + error.what(), error.code());
  }
}

TensorView view_of(const Dense& array, const char* name) {
  check_dim(array.dim, name);
  std::array<std::int64_t, PLAIT_MAX_LEARN_DIM> reversed;
  const std::int64_t* shape = array.shape;
  if (shape == nullptr) {
    if (array.dim != 0) refuse_argument(name, " has dimensions, but its shape is NULL");
    shape = reversed.data();  // A scalar, where no shape would mean a vector.
  } else if (array.order == learn::IndexOrder::fortran) {
    std::reverse_copy(shape, shape + array.dim, reversed.begin());
    shape = reversed.data();
  }
  return view_of(
      {const_cast<void*>(array.data), array.dtype, 0, 1, array.dim, shape, nullptr, false}, name);
}

void check_real(plait_datatype_t dtype, const char* name) {
  if (dtype == PLAIT_FLOAT || dtype == PLAIT_DOUBLE) return;
  const bool is_known = dtype < PLAIT_FLOAT && dtype >= PLAIT_OPAQUE;
  refuse_argument(name, " has the type " +
                            (is_known ? std::string(info(to_dtype(dtype)).name)
                                      : std::to_string(static_cast<int>(dtype))) +
                            "; it must be float32 (PLAIT_FLOAT) or float64 (PLAIT_DOUBLE)");
}

RealResult::RealResult(const plait_tensor_t& place, const char* name)
    : place_(place.data), is_double_(place.dtype == PLAIT_DOUBLE) {
  if (place_ == nullptr) refuse_null(name);
  check_real(place.dtype, name);
  const TensorView view = view_of(place, name);
  if (view.count() != 1 || view.read_only() || view.device() != Device{}) {
    refuse_argument(name, " must be one writable number in host memory");
  }
}

void RealResult::store(double value) const {
  if (is_double_) {
    *static_cast<double*>(place_) = value;
  } else {
    *static_cast<float*>(place_) = static_cast<float>(value);
  }
}

plait_weights_info_t weights_info(const std::vector<std::pair<std::string, learn::Array>>& all,
                                  std::int64_t index) {
  if (index < 0 || index >= std::ssize(all)) {
    learn::refuse("the index is out of range: there are " + std::to_string(all.size()) +
                  " parameters and buffers");
  }
  const auto& [key, array] = all[index];
  if (key.size() >= PLAIT_MAX_NAME_BYTES) learn::refuse("this name is too long: " + key);
  plait_weights_info_t info{.name = {},
                            .dtype = from_dtype(array.dtype),
                            .count = array.count(),
                            .dim = array.shape.size(),
                            .shape = {}};
  std::ranges::copy(key, info.name);
  std::ranges::copy(array.shape, info.shape);
  return info;
}

void check_device(int device) {
  if (device == PLAIT_DEVICE_CPU || is_cuda_index(device)) return;
  learn::refuse("there is no device " + std::to_string(device) +
                "; pass PLAIT_DEVICE_CPU (-1), or the index of a CUDA device");
}

Device to_device(int device) {
  if (!is_cuda_index(device)) return {};
  return {Device::Kind::cuda, static_cast<std::int16_t>(device)};
}

void refuse_unknown_name(const char* kind, const char* name, std::vector<std::string> known) {
  constexpr std::size_t most_shown = 10;
  std::ranges::sort(known);
  std::string message = std::string("there is no ") + kind + " named '" + name + "'; ";
  message += known.empty() ? "create it first" : "create it first, or use one of ";
  for (std::size_t i = 0; i < std::min(known.size(), most_shown); ++i) {
    message += (i == 0 ? "'" : ", '") + known[i] + "'";
  }
  if (known.size() > most_shown) message += ", ...";
  learn::refuse(message);
}

}  // namespace plait::capi
