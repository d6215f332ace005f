// The calls that take a batch: training, validation, inference and input gradients.
#include <exception>
#include <memory>
#include <type_traits>

#include "capi/learn/lists.hpp"
#include "capi/learn/models.hpp"

using plait::TensorView;
using plait::capi::call_of;
using plait::capi::Dense;
using plait::capi::list_of;
using plait::capi::models;
using plait::capi::optional_list_of;
using plait::capi::RealResult;
using plait::capi::TensorList;
using plait::capi::view_of;
using plait::learn::Call;
using plait::learn::IndexOrder;
using plait::learn::Model;
using plait::learn::Tensors;

namespace {

enum class Purpose : bool { train, validate };

/// The other ranks are waiting for this one's batch, so they must hear if it has none.
template <class Convert>
auto convert_or_refuse(Model& model, Purpose purpose, const Convert& convert) {
  try {
    return convert();
  } catch (const std::exception&) {
    if (purpose == Purpose::train) model.refuse_train(std::current_exception());
    model.refuse_validate(std::current_exception());
  }
}

double loss_of(Model& model, Purpose purpose, Tensors inputs, Tensors labels, Tensors extra,
               const Call& call) {
  return purpose == Purpose::train ? model.train(inputs, labels, extra, call)
                                   : model.validate(inputs, labels, extra, call);
}

Call with_order_of(const TensorList& list, Call call) {
  if (list.order == IndexOrder::fortran) call.order = list.order;
  return call;
}

template <class Tensor>
plait_result_t on_pair(Purpose purpose, const char* name, const Tensor& input, const Tensor& label,
                       const plait_tensor_t& loss, const Call& call) {
  struct Batch {
    RealResult loss;
    TensorView input, label;
  };
  return models.use(name, [&](Model& model) {
    const Batch batch = convert_or_refuse(model, purpose, [&] {
      return Batch{{loss, "loss_val"}, view_of(input, "input"), view_of(label, "label")};
    });
    batch.loss.store(loss_of(model, purpose, {&batch.input, 1}, {&batch.label, 1}, {}, call));
  });
}

plait_result_t on_lists(Purpose purpose, const char* name, plait_tensor_list_t inputs,
                        plait_tensor_list_t labels, const plait_tensor_t& loss,
                        plait_tensor_list_t extra, const Call& call) {
  struct Batch {
    RealResult loss;
    std::shared_ptr<const TensorList> inputs, labels, extra;
  };
  return models.use(name, [&](Model& model) {
    const Batch batch = convert_or_refuse(model, purpose, [&] {
      return Batch{{loss, "loss_val"},
                   list_of(inputs, "inputs"),
                   list_of(labels, "labels"),
                   optional_list_of(extra, "extra_loss_args")};
    });
    batch.loss.store(loss_of(model, purpose, batch.inputs->tensors, batch.labels->tensors,
                             batch.extra->tensors, with_order_of(*batch.inputs, call)));
  });
}

template <class Tensor>
plait_result_t infer(const char* name, const Tensor& input, const Tensor& output,
                     const Call& call) {
  return models.use(name, [&](Model& model) {
    if constexpr (std::is_same_v<Tensor, Dense>) plait::capi::check_real(input.dtype, "input");
    model.infer(view_of(input, "input"), view_of(output, "output"), call);
  });
}

}  // namespace

plait_result_t plait_train(const char* name, const void* input, size_t input_dim,
                           const int64_t* input_shape, const void* label, size_t label_dim,
                           const int64_t* label_shape, void* loss_val, plait_datatype_t dtype,
                           void* stream) {
  constexpr IndexOrder order = IndexOrder::c;
  return on_pair(Purpose::train, name, Dense{input, input_dim, input_shape, dtype, order},
                 Dense{label, label_dim, label_shape, dtype, order},
                 plait_tensor(loss_val, dtype, 1), {order, stream});
}

plait_result_t plait_train_F(const char* name, const void* input, size_t input_dim,
                             const int64_t* input_shape, const void* label, size_t label_dim,
                             const int64_t* label_shape, void* loss_val, plait_datatype_t dtype,
                             void* stream) {
  constexpr IndexOrder order = IndexOrder::fortran;
  return on_pair(Purpose::train, name, Dense{input, input_dim, input_shape, dtype, order},
                 Dense{label, label_dim, label_shape, dtype, order},
                 plait_tensor(loss_val, dtype, 1), {order, stream});
}

plait_result_t plait_validate(const char* name, const void* input, size_t input_dim,
                              const int64_t* input_shape, const void* label, size_t label_dim,
                              const int64_t* label_shape, void* loss_val, plait_datatype_t dtype,
                              void* stream) {
  constexpr IndexOrder order = IndexOrder::c;
  return on_pair(Purpose::validate, name, Dense{input, input_dim, input_shape, dtype, order},
                 Dense{label, label_dim, label_shape, dtype, order},
                 plait_tensor(loss_val, dtype, 1), {order, stream});
}

plait_result_t plait_validate_F(const char* name, const void* input, size_t input_dim,
                                const int64_t* input_shape, const void* label, size_t label_dim,
                                const int64_t* label_shape, void* loss_val, plait_datatype_t dtype,
                                void* stream) {
  constexpr IndexOrder order = IndexOrder::fortran;
  return on_pair(Purpose::validate, name, Dense{input, input_dim, input_shape, dtype, order},
                 Dense{label, label_dim, label_shape, dtype, order},
                 plait_tensor(loss_val, dtype, 1), {order, stream});
}

plait_result_t plait_inference(const char* name, const void* input, size_t input_dim,
                               const int64_t* input_shape, void* output, size_t output_dim,
                               const int64_t* output_shape, plait_datatype_t dtype, void* stream) {
  constexpr IndexOrder order = IndexOrder::c;
  return infer(name, Dense{input, input_dim, input_shape, dtype, order},
               Dense{output, output_dim, output_shape, dtype, order}, {order, stream});
}

plait_result_t plait_inference_F(const char* name, const void* input, size_t input_dim,
                                 const int64_t* input_shape, void* output, size_t output_dim,
                                 const int64_t* output_shape, plait_datatype_t dtype,
                                 void* stream) {
  constexpr IndexOrder order = IndexOrder::fortran;
  return infer(name, Dense{input, input_dim, input_shape, dtype, order},
               Dense{output, output_dim, output_shape, dtype, order}, {order, stream});
}

plait_result_t plait_train_multiarg(const char* name, plait_tensor_list_t inputs,
                                    plait_tensor_list_t labels, float* loss_val,
                                    plait_tensor_list_t extra_loss_args, void* stream) {
  return on_lists(Purpose::train, name, inputs, labels, plait_tensor(loss_val, PLAIT_FLOAT, 1),
                  extra_loss_args, {.cuda_stream = stream});
}

plait_result_t plait_validate_multiarg(const char* name, plait_tensor_list_t inputs,
                                       plait_tensor_list_t labels, float* loss_val,
                                       plait_tensor_list_t extra_loss_args, void* stream) {
  return on_lists(Purpose::validate, name, inputs, labels, plait_tensor(loss_val, PLAIT_FLOAT, 1),
                  extra_loss_args, {.cuda_stream = stream});
}

plait_result_t plait_inference_multiarg(const char* name, plait_tensor_list_t inputs,
                                        plait_tensor_list_t outputs, void* stream) {
  const plait_call_t call{stream, false};
  return plait_inference_lists(name, inputs, outputs, &call);
}

plait_result_t plait_train_tensors(const char* name, plait_tensor_t input, plait_tensor_t label,
                                   plait_tensor_t loss, const plait_call_t* call) {
  return on_pair(Purpose::train, name, input, label, loss, call_of(call));
}

plait_result_t plait_validate_tensors(const char* name, plait_tensor_t input, plait_tensor_t label,
                                      plait_tensor_t loss, const plait_call_t* call) {
  return on_pair(Purpose::validate, name, input, label, loss, call_of(call));
}

plait_result_t plait_inference_tensors(const char* name, plait_tensor_t input,
                                       plait_tensor_t output, const plait_call_t* call) {
  return infer(name, input, output, call_of(call));
}

plait_result_t plait_train_lists(const char* name, plait_tensor_list_t inputs,
                                 plait_tensor_list_t labels, plait_tensor_t loss,
                                 plait_tensor_list_t extra_loss_args, const plait_call_t* call) {
  return on_lists(Purpose::train, name, inputs, labels, loss, extra_loss_args, call_of(call));
}

plait_result_t plait_validate_lists(const char* name, plait_tensor_list_t inputs,
                                    plait_tensor_list_t labels, plait_tensor_t loss,
                                    plait_tensor_list_t extra_loss_args, const plait_call_t* call) {
  return on_lists(Purpose::validate, name, inputs, labels, loss, extra_loss_args, call_of(call));
}

plait_result_t plait_inference_lists(const char* name, plait_tensor_list_t inputs,
                                     plait_tensor_list_t outputs, const plait_call_t* call) {
  return models.use(name, [&](Model& model) {
    const auto in = list_of(inputs, "inputs");
    model.infer(in->tensors, list_of(outputs, "outputs")->tensors,
                with_order_of(*in, call_of(call)));
  });
}

plait_result_t plait_input_gradients_tensors(const char* name, plait_tensor_t input,
                                             plait_tensor_t gradient, const plait_tensor_t* weights,
                                             const plait_call_t* call) {
  return models.use(name, [&](Model& model) {
    const TensorView in = view_of(input, "input");
    const TensorView out = view_of(gradient, "gradient");
    const TensorView factors = weights == nullptr ? TensorView() : view_of(*weights, "weights");
    model.input_gradients({&in, 1}, {&factors, weights == nullptr ? 0U : 1U}, {&out, 1},
                          call_of(call));
  });
}

plait_result_t plait_input_gradients_lists(const char* name, plait_tensor_list_t inputs,
                                           plait_tensor_list_t gradients,
                                           plait_tensor_list_t weights, const plait_call_t* call) {
  return models.use(name, [&](Model& model) {
    const auto in = list_of(inputs, "inputs");
    model.input_gradients(in->tensors, optional_list_of(weights, "weights")->tensors,
                          list_of(gradients, "gradients")->tensors,
                          with_order_of(*in, call_of(call)));
  });
}
