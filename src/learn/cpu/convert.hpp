#pragma once

#include "learn/processor.hpp"

namespace plait::learn::cpu {

// The Processor's copy and rescale. The two sides may overlap in any way. A float that becomes an
// integer is cut toward zero and kept within the integer's range, and a NaN becomes 0.

void convert(const Array& from, const Array& to);
void copy_matrix(DType dtype, const Matrix& from, const Matrix& to);
void map_affinely(const Array& from, const Affine& map, const Array& to);

}  // namespace plait::learn::cpu
