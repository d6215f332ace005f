// The life of a model: creation, state and files.
#include "capi/learn/models.hpp"

#include <utility>

#include "capi/handles.hpp"

constinit plait::capi::Named<plait::learn::Model> plait::capi::models("model");

using plait::Communicator;
using plait::capi::call_of;
using plait::capi::models;
using plait::capi::reported;
using plait::capi::required;
using plait::capi::text;
using plait::capi::view_of;
using plait::learn::Model;

namespace {

void create(const char* name, const char* config_fname, std::optional<Communicator> group,
            int device) {
  models.create(name, config_fname, std::move(group), device,
                [](const plait::learn::ReadSource& config, plait::learn::Placement placement) {
                  return Model(config, std::move(placement));
                });
}

void store(const plait::learn::Steps& steps, int64_t* step_train, int64_t* step_inference) {
  if (step_train != nullptr) *step_train = steps.train;
  if (step_inference != nullptr) *step_inference = steps.inference;
}

}  // namespace

plait_result_t plait_create_model(const char* name, const char* config_fname, int device) {
  return reported([&] { create(name, config_fname, std::nullopt, device); });
}

plait_result_t plait_create_distributed_model_F(const char* name, const char* config_fname,
                                                int mpi_handle, int device) {
  return reported(
      [&] { create(name, config_fname, Communicator::from_mpi_handle(mpi_handle), device); });
}

plait_result_t plait_create_model_on_comm(const char* name, const char* config_fname,
                                          plait_comm_t comm, int device) {
  return reported([&] { create(name, config_fname, plait::capi::group_of(comm), device); });
}

plait_result_t plait_destroy_model(const char* name) {
  return reported([&] { models.destroy(name); });
}

plait_result_t plait_get_learning_rate(const char* name, double* rate) {
  return models.use(name, [&](Model& model) { required(rate, "rate") = model.learning_rate(); });
}

plait_result_t plait_set_learning_rate(const char* name, double rate) {
  return models.use(name, [&](Model& model) { model.set_learning_rate(rate); });
}

plait_result_t plait_get_steps(const char* name, int64_t* step_train, int64_t* step_inference) {
  return models.use(name, [&](Model& model) { store(model.steps(), step_train, step_inference); });
}

plait_result_t plait_weights_count(const char* name, int64_t* count) {
  return models.use(name,
                    [&](Model& model) { required(count, "count") = std::ssize(model.weights()); });
}

plait_result_t plait_weights_info(const char* name, int64_t index, plait_weights_info_t* info) {
  return models.use(name, [&](Model& model) {
    required(info, "info") = plait::capi::weights_info(model.weights(), index);
  });
}

plait_result_t plait_read_weights(const char* name, const char* weights_name, plait_tensor_t values,
                                  const plait_call_t* call) {
  return models.use(name, [&](Model& model) {
    model.read_weights(text(weights_name, "weights_name"), view_of(values, "values"),
                       call_of(call));
  });
}

plait_result_t plait_write_weights(const char* name, const char* weights_name,
                                   plait_tensor_t values, const plait_call_t* call) {
  return models.use(name, [&](Model& model) {
    model.write_weights(text(weights_name, "weights_name"), view_of(values, "values"),
                        call_of(call));
  });
}

plait_result_t plait_save_model(const char* name, const char* fname) {
  return models.use(name, [&](Model& model) { model.save_model(text(fname, "fname")); });
}

plait_result_t plait_load_model(const char* name, const char* fname) {
  return models.use(name, [&](Model& model) { model.load_model(text(fname, "fname")); });
}

plait_result_t plait_save_checkpoint(const char* name, const char* checkpoint_dir) {
  return models.use(
      name, [&](Model& model) { model.save_checkpoint(text(checkpoint_dir, "checkpoint_dir")); });
}

plait_result_t plait_load_checkpoint(const char* name, const char* checkpoint_dir,
                                     int64_t* step_train, int64_t* step_inference) {
  return models.use(name, [&](Model& model) {
    store(model.load_checkpoint(text(checkpoint_dir, "checkpoint_dir")), step_train,
          step_inference);
  });
}

plait_result_t plait_wandb_log_double(const char* name, const char* metric_name, int64_t step,
                                      double value) {
  return models.use(
      name, [&](Model& model) { model.log(text(metric_name, "metric_name"), step, value); });
}

plait_result_t plait_wandb_log_float(const char* name, const char* metric_name, int64_t step,
                                     float value) {
  return plait_wandb_log_double(name, metric_name, step, value);
}

plait_result_t plait_wandb_log_int(const char* name, const char* metric_name, int64_t step,
                                   int value) {
  return plait_wandb_log_double(name, metric_name, step, value);
}
