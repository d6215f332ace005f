#include "capi/learn/lists.hpp"

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "capi/learn/arguments.hpp"
#include "capi/learn/registry.hpp"
#include "learn/messages.hpp"

namespace plait::capi {
namespace {

using Lists = Registry<std::shared_ptr<const TensorList>>;

// A handle is a number that is never used again, so a stale one cannot reach another list. The
// first is far from the small integers and addresses that an unset variable tends to hold.
constinit std::atomic<std::uintptr_t> next_handle{0x504c'5431'0000'0000};
constinit Lists lists;

std::string_view key_of(const plait_tensor_list_t& handle) {
  return {reinterpret_cast<const char*>(&handle), sizeof(std::uintptr_t)};
}

[[noreturn]] void refuse_list(plait_tensor_list_t handle, const char* name) {
  if (handle == nullptr) refuse_null(name);
  learn::refuse(std::string("the argument ") + name +
                " is not from plait_tensor_list_create, or has been destroyed");
}

Lists::Held hold(plait_tensor_list_t handle, const char* name) {
  Lists::Held held = lists.find(key_of(handle));
  if (held.object == nullptr) refuse_list(handle, name);
  return held;
}

template <class Tensor>
plait_result_t add(plait_tensor_list_t handle, const Tensor& tensor, learn::IndexOrder order) {
  return reported([&] {
    const Lists::Held held = hold(handle, "tensor_list");
    auto longer = std::make_shared<TensorList>(**held.object);
    longer->tensors.push_back(view_of(tensor, "data"));
    longer->order = order;
    *held.object = std::move(longer);
  });
}

}  // namespace

std::shared_ptr<const TensorList> list_of(plait_tensor_list_t handle, const char* name) {
  return *hold(handle, name).object;
}

std::shared_ptr<const TensorList> optional_list_of(plait_tensor_list_t handle, const char* name) {
  static const auto* const empty = new TensorList;
  if (handle == nullptr) return {std::shared_ptr<void>(), empty};
  return list_of(handle, name);
}

}  // namespace plait::capi

namespace capi = plait::capi;
using plait::learn::IndexOrder;

plait_result_t plait_tensor_list_create(plait_tensor_list_t* tensor_list) {
  return capi::reported([&] {
    capi::required(tensor_list, "tensor_list") = nullptr;
    auto* const handle = reinterpret_cast<plait_tensor_list_t>(capi::next_handle++);
    capi::lists.put(std::string(capi::key_of(handle)), std::make_shared<capi::TensorList>());
    *tensor_list = handle;
  });
}

plait_result_t plait_tensor_list_destroy(plait_tensor_list_t tensor_list) {
  return capi::reported([&] {
    if (tensor_list != nullptr && !capi::lists.erase(capi::key_of(tensor_list))) {
      capi::refuse_list(tensor_list, "tensor_list");
    }
  });
}

plait_result_t plait_tensor_list_add_tensor(plait_tensor_list_t tensor_list, void* data, size_t dim,
                                            const int64_t* shape, plait_datatype_t dtype) {
  return capi::add(tensor_list, capi::Dense{data, dim, shape, dtype, IndexOrder::c}, IndexOrder::c);
}

plait_result_t plait_tensor_list_add_tensor_F(plait_tensor_list_t tensor_list, void* data,
                                              size_t dim, const int64_t* shape,
                                              plait_datatype_t dtype) {
  return capi::add(tensor_list, capi::Dense{data, dim, shape, dtype, IndexOrder::fortran},
                   IndexOrder::fortran);
}

plait_result_t plait_tensor_list_add(plait_tensor_list_t tensor_list, plait_tensor_t tensor) {
  return capi::add(tensor_list, tensor, IndexOrder::c);
}
