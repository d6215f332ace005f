#pragma once

#include <cstdint>

#include "learn/formulas.hpp"
#include "learn/processor.hpp"

namespace plait::learn::cpu {

/// The Processor's functions of these names, for `size` elements and on the calling thread.
template <class T>
struct Elementwise {
  void (*combine)(std::int64_t size, double a, const T* x, double b, T* y);
  void (*multiply)(std::int64_t size, const T* factors, T* values);
  double (*sum_of_squares)(std::int64_t size, const T* values);
  double (*distance)(std::int64_t size, const Distance& how, const T* output, const T* label,
                     double scale, T* gradient);
  void (*adam)(std::int64_t size, const AdamFactors<T>& factors, T* weights, const T* gradient,
               T* mean, T* square, T* largest_square);
  void (*sgd)(std::int64_t size, const SgdStep& step, T* weights, const T* gradient, T* velocity);
};

/// Those for this CPU, and for the argument's type.
const Elementwise<float>& elementwise(float);
const Elementwise<double>& elementwise(double);

}  // namespace plait::learn::cpu
