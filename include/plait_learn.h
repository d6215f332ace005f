/* Training and inference on the caller's own arrays. Include plait.h, and link libplait_torch.
 *
 * A model is addressed by its name. Any thread may call, and calls on one model take turns. A call
 * that fails leaves the model as it was, and prints its message to stderr too. A twin that ends in
 * _F takes shapes fastest axis first, as Fortran writes them, or a Fortran MPI handle. A `stream`
 * is a cudaStream_t, and NULL is the default one. */
#ifndef PLAIT_LEARN_H
#define PLAIT_LEARN_H

#include "plait_comm.h"
#include "plait_config.h"
#include "plait_core.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { PLAIT_MAX_LEARN_DIM = 15, PLAIT_MAX_NAME_BYTES = 1024 };

/* Creating a name again replaces its model. `device` is PLAIT_DEVICE_CPU or a CUDA index. */

plait_result_t plait_create_model(const char* name, const char* config_fname, int device);

/* Collective, as are training and validation then. See also plait_create_distributed_model. */
plait_result_t plait_create_distributed_model_F(const char* name, const char* config_fname,
                                                int mpi_handle, int device);

/* The same on a group of Plait's, which the caller may go on using, or destroy. */
plait_result_t plait_create_model_on_comm(const char* name, const char* config_fname,
                                          plait_comm_t comm, int device);

/* Not a collective. */
plait_result_t plait_destroy_model(const char* name);

/* One input and one label or output, adjacent and row-major. `dtype` is PLAIT_FLOAT or
 * PLAIT_DOUBLE, and is also the type of `*loss_val`. */

plait_result_t plait_train(const char* name, const void* input, size_t input_dim,
                           const int64_t* input_shape, const void* label, size_t label_dim,
                           const int64_t* label_shape, void* loss_val, plait_datatype_t dtype,
                           void* stream);
plait_result_t plait_train_F(const char* name, const void* input, size_t input_dim,
                             const int64_t* input_shape, const void* label, size_t label_dim,
                             const int64_t* label_shape, void* loss_val, plait_datatype_t dtype,
                             void* stream);

/* The loss in evaluation mode, with no training. */
plait_result_t plait_validate(const char* name, const void* input, size_t input_dim,
                              const int64_t* input_shape, const void* label, size_t label_dim,
                              const int64_t* label_shape, void* loss_val, plait_datatype_t dtype,
                              void* stream);
plait_result_t plait_validate_F(const char* name, const void* input, size_t input_dim,
                                const int64_t* input_shape, const void* label, size_t label_dim,
                                const int64_t* label_shape, void* loss_val, plait_datatype_t dtype,
                                void* stream);

/* An output needs only the right number of elements. */
plait_result_t plait_inference(const char* name, const void* input, size_t input_dim,
                               const int64_t* input_shape, void* output, size_t output_dim,
                               const int64_t* output_shape, plait_datatype_t dtype, void* stream);
plait_result_t plait_inference_F(const char* name, const void* input, size_t input_dim,
                                 const int64_t* input_shape, void* output, size_t output_dim,
                                 const int64_t* output_shape, plait_datatype_t dtype, void* stream);

/* Several inputs, labels or outputs. A list copies shapes and borrows data: fill it once, change
 * the arrays, and call again. `extra_loss_args` may be NULL. */

typedef struct plait_tensor_list* plait_tensor_list_t;

plait_result_t plait_tensor_list_create(plait_tensor_list_t* tensor_list);
plait_result_t plait_tensor_list_destroy(plait_tensor_list_t tensor_list);
plait_result_t plait_tensor_list_add_tensor(plait_tensor_list_t tensor_list, void* data, size_t dim,
                                            const int64_t* shape, plait_datatype_t dtype);
plait_result_t plait_tensor_list_add_tensor_F(plait_tensor_list_t tensor_list, void* data,
                                              size_t dim, const int64_t* shape,
                                              plait_datatype_t dtype);

plait_result_t plait_train_multiarg(const char* name, plait_tensor_list_t inputs,
                                    plait_tensor_list_t labels, float* loss_val,
                                    plait_tensor_list_t extra_loss_args, void* stream);
plait_result_t plait_validate_multiarg(const char* name, plait_tensor_list_t inputs,
                                       plait_tensor_list_t labels, float* loss_val,
                                       plait_tensor_list_t extra_loss_args, void* stream);
plait_result_t plait_inference_multiarg(const char* name, plait_tensor_list_t inputs,
                                        plait_tensor_list_t outputs, void* stream);

/* The general forms, for any strides and mixed types. `loss` is one float or double. */

/* The last argument of these calls. NULL means all zero. */
typedef struct plait_call_t {
  void* stream;
  bool fortran_order; /* Messages write shapes fastest axis first. Nothing else changes. */
} plait_call_t;

plait_result_t plait_tensor_list_add(plait_tensor_list_t tensor_list, plait_tensor_t tensor);

plait_result_t plait_train_tensors(const char* name, plait_tensor_t input, plait_tensor_t label,
                                   plait_tensor_t loss, const plait_call_t* call);
plait_result_t plait_validate_tensors(const char* name, plait_tensor_t input, plait_tensor_t label,
                                      plait_tensor_t loss, const plait_call_t* call);
plait_result_t plait_inference_tensors(const char* name, plait_tensor_t input,
                                       plait_tensor_t output, const plait_call_t* call);

plait_result_t plait_train_lists(const char* name, plait_tensor_list_t inputs,
                                 plait_tensor_list_t labels, plait_tensor_t loss,
                                 plait_tensor_list_t extra_loss_args, const plait_call_t* call);
plait_result_t plait_validate_lists(const char* name, plait_tensor_list_t inputs,
                                    plait_tensor_list_t labels, plait_tensor_t loss,
                                    plait_tensor_list_t extra_loss_args, const plait_call_t* call);
plait_result_t plait_inference_lists(const char* name, plait_tensor_list_t inputs,
                                     plait_tensor_list_t outputs, const plait_call_t* call);

/* The gradient of the sum of `weights` times outputs, in evaluation mode. NULL weights are ones.
 * `gradients` has a tensor for each input of a floating-point type. */
plait_result_t plait_input_gradients_tensors(const char* name, plait_tensor_t input,
                                             plait_tensor_t gradient, const plait_tensor_t* weights,
                                             const plait_call_t* call);
plait_result_t plait_input_gradients_lists(const char* name, plait_tensor_list_t inputs,
                                           plait_tensor_list_t gradients,
                                           plait_tensor_list_t weights, const plait_call_t* call);

/* A model's state. With several ranks, each must write the same. */

plait_result_t plait_get_learning_rate(const char* name, double* rate);

/* A schedule goes on from this rate. */
plait_result_t plait_set_learning_rate(const char* name, double rate);

/* How many calls have succeeded. Either pointer may be NULL. */
plait_result_t plait_get_steps(const char* name, int64_t* step_train, int64_t* step_inference);

/* A parameter or buffer. */
typedef struct plait_weights_info_t {
  char name[PLAIT_MAX_NAME_BYTES];
  plait_datatype_t dtype;
  int64_t count;
  size_t dim;
  int64_t shape[PLAIT_MAX_LEARN_DIM];
} plait_weights_info_t;

plait_result_t plait_weights_count(const char* name, int64_t* count);
plait_result_t plait_weights_info(const char* name, int64_t index, plait_weights_info_t* info);
plait_result_t plait_read_weights(const char* name, const char* weights_name, plait_tensor_t values,
                                  const plait_call_t* call);
plait_result_t plait_write_weights(const char* name, const char* weights_name,
                                   plait_tensor_t values, const plait_call_t* call);

/* Files. None of these is collective, and none harms an earlier file when it fails or is killed. */

plait_result_t plait_save_model(const char* name, const char* fname);
plait_result_t plait_load_model(const char* name, const char* fname);
plait_result_t plait_save_checkpoint(const char* name, const char* checkpoint_dir);

/* Either pointer may be NULL. */
plait_result_t plait_load_checkpoint(const char* name, const char* checkpoint_dir,
                                     int64_t* step_train, int64_t* step_inference);

/* These add a value to the log of metrics, if the configuration keeps one and this is rank 0. */

plait_result_t plait_wandb_log_int(const char* name, const char* metric_name, int64_t step,
                                   int value);
plait_result_t plait_wandb_log_float(const char* name, const char* metric_name, int64_t step,
                                     float value);
plait_result_t plait_wandb_log_double(const char* name, const char* metric_name, int64_t step,
                                      double value);

/* Settings of the process. */

/* Fixes the first weights of models created afterwards, and the random numbers of all models. */
plait_result_t plait_set_manual_seed(int seed);
plait_result_t plait_set_cuda_manual_seed(int seed);
plait_result_t plait_set_cudnn_benchmark(bool flag);
plait_result_t plait_set_cuda_allow_tf32(bool flag);

/* The threads that one call may use. 0 restores the default. */
plait_result_t plait_set_threads(int count);
plait_result_t plait_get_threads(int* count);

#ifdef __cplusplus
}
#endif

#endif

/* Present with mpi.h. It is inline, so the library never depends on an MPI. */
#if defined(MPI_VERSION) && !defined(PLAIT_LEARN_MPI_H)
#define PLAIT_LEARN_MPI_H
static inline plait_result_t plait_create_distributed_model(const char* name,
                                                            const char* config_fname,
                                                            MPI_Comm mpi_comm, int device) {
  return plait_create_distributed_model_F(name, config_fname, (int)MPI_Comm_c2f(mpi_comm), device);
}
#endif
