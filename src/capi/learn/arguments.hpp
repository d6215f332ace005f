#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "capi/barrier.hpp"
#include "core/standard_arithmetic.hpp"
#include "learn/log.hpp"
#include "plait/learn/setup.hpp"
#include "plait_learn.h"

namespace plait::capi {

/// As `guarded`, and prints the message too: solvers often stop on a result code without a word.
template <class Body>
plait_result_t reported(const Body& body) {
  const StandardArithmetic
      arithmetic;  // Even narrowing a loss to float could trip a solver's trap.
  const plait_result_t result = guarded(body);
  if (result != PLAIT_RESULT_SUCCESS) learn::print_error(plait_last_error());
  return result;
}

inline const char* text(const char* argument, const char* name) {
  return &required(argument, name);
}

/// An array as a pointer and a shape.
struct Dense {
  const void* data;
  std::size_t dim;
  const std::int64_t* shape;
  plait_datatype_t dtype;
  learn::IndexOrder order;
};

/// Every array of a caller comes through one of these. `name` is the argument's, for messages.
TensorView view_of(const plait_tensor_t& tensor, const char* name);
TensorView view_of(const Dense& array, const char* name);

/// For the calls whose one `dtype` must be PLAIT_FLOAT or PLAIT_DOUBLE.
void check_real(plait_datatype_t dtype, const char* name);

/// Where a result of one number goes.
class RealResult {
 public:
  RealResult(const plait_tensor_t& place, const char* name);
  void store(double value) const;

 private:
  void* place_;
  bool is_double_;
};

inline learn::Call call_of(const plait_call_t* call) {
  if (call == nullptr) return {};
  return {call->fortran_order ? learn::IndexOrder::fortran : learn::IndexOrder::c, call->stream};
}

plait_weights_info_t weights_info(const std::vector<std::pair<std::string, learn::Array>>& all,
                                  std::int64_t index);

void check_device(int device);

/// The host for a number that `check_device` refuses.
Device to_device(int device);

[[noreturn]] void refuse_unknown_name(const char* kind, const char* name,
                                      std::vector<std::string> known);

}  // namespace plait::capi
