#pragma once

#include <ATen/core/Tensor.h>
#include <c10/core/Event.h>
#include <c10/core/Stream.h>
#include <c10/util/SmallVector.h>

#include <vector>

#include "c10d/compat.hpp"
#include "plait/comm/collective.hpp"

namespace plait::pytorch {

/// The tensors of one call, as views of host memory. Most are used where they are. One on a GPU,
/// or one whose conjugation or negation is still pending, gets a host copy.
class Operands {
 public:
  /// With `keep`, this object keeps the tensors alive and lists them.
  explicit Operands(bool keep) : keep_(keep) {}

  TensorView read(const at::Tensor& tensor);
  TensorView write(const at::Tensor& tensor);
  Parts read(const Tensors& tensors);
  Parts write(const Tensors& tensors);

  /// A tensor that is both the argument and the result, though a rank may only read or write it.
  TensorView update(const at::Tensor& tensor, bool reads = true, bool writes = true);

  /// Tensors of one dtype and device as one array to read and write.
  TensorView update_packed(const Tensors& tensors);

  /// Lists a result that is filled by other means.
  void add_result(const at::Tensor& tensor);

  /// Marks the work queued on the caller's stream for `device`, which the call must follow.
  void follow_stream(c10::Device device);

  /// Whether `await_streams` has anything to wait for.
  [[nodiscard]] bool uses_streams() const { return !marks_.empty(); }

  /// Returns when the views may be used.
  void await_streams() const;

  /// Copies to the tensors what the call wrote to their host copies, and returns when every stream
  /// would see it. Any thread may call.
  void deliver() {
    if (!deliveries_.empty()) copy_back();
  }

  /// Delivers `value` to `tensor`, too.
  void add_delivery(at::Tensor tensor, at::Tensor value);

  /// Listed only while a profiler runs.
  [[nodiscard]] const Tensors& inputs() const { return inputs_; }
  [[nodiscard]] const Tensors& results() const { return results_; }

 private:
  struct Delivery {
    at::Tensor tensor;
    at::Tensor value;
  };

  /// A caller's stream, and how far it must get before the call.
  struct Mark {
    c10::Stream stream;
    c10::Event event;
  };

  TensorView use(const at::Tensor& tensor, bool reads, bool writes);
  TensorView stage(const at::Tensor& tensor, bool reads, bool writes);
  void add_input(const at::Tensor& tensor);
  void copy_back();

  bool keep_;
  c10::SmallVector<c10::Storage, 2> storages_;
  Tensors inputs_;
  Tensors results_;
  std::vector<Delivery> deliveries_;
  std::vector<Mark> marks_;
};

/// A view of a strided CPU tensor's memory, which the caller owns.
TensorView host_view(const at::Tensor& tensor, bool writes = true);

}  // namespace plait::pytorch
