#pragma once

#include "plait/core/tensor.hpp"
#include "plait_core.h"

namespace plait::capi {

DType to_dtype(plait_datatype_t dtype);
plait_datatype_t from_dtype(DType dtype);
TensorView to_view(const plait_tensor_t& tensor, Device device = {});

}  // namespace plait::capi
