#pragma once

#include <memory>
#include <vector>

#include "plait/learn/setup.hpp"
#include "plait_learn.h"

namespace plait::capi {

struct TensorList {
  std::vector<TensorView> tensors;
  learn::IndexOrder order = learn::IndexOrder::c;  ///< How the last shape was given.
};

/// What a list holds now. That stays as it is, whatever other threads do to the list.
std::shared_ptr<const TensorList> list_of(plait_tensor_list_t handle, const char* name);

/// The same, but NULL is an empty list.
std::shared_ptr<const TensorList> optional_list_of(plait_tensor_list_t handle, const char* name);

}  // namespace plait::capi
