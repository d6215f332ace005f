/* A mistake gives a code and a message, and leaves the model as it was. */
#include "fixture.h"

#define REFUSED(call, words) FAILS(call, INVALID_USAGE, words)

static plait_result_t train_as(const int64_t* input_shape, const int64_t* label_shape) {
  float loss;
  return plait_train("m", inputs32, 2, input_shape, labels32, 2, label_shape, &loss, PLAIT_FLOAT,
                     nullptr);
}

static void bad_names(plait_comm_t, int) {
  enter_own_folder();
  float loss;
  REFUSED(train32("m", 0, 1, &loss), "no model named 'm'; create it first");
  CHECK(file_holds("stderr", "PLAIT::ERROR: there is no model named 'm'"));
  create_known("Ocean Model");
  OK(train32("Ocean Model", 0, 1, &loss));
  REFUSED(train32("oceanmodel", 0, 1, &loss), "use one of 'Ocean Model'");
  REFUSED(train32(nullptr, 0, 1, &loss), "name is NULL");
  OK(plait_destroy_model("Ocean Model"));
  REFUSED(plait_destroy_model("Ocean Model"), "no model named");
  REFUSED(plait_save_model("Ocean Model", "model.pt"), "no model named");
  REFUSED(plait_destroy_model(nullptr), "name is NULL");
  char endless[PLAIT_MAX_NAME_BYTES + 1] = {};
  memset(endless, 'x', PLAIT_MAX_NAME_BYTES);
  REFUSED(plait_create_model(endless, "model.yaml", CPU), "shorter than");
}

static void a_failed_creation_keeps_the_old_model(plait_comm_t, int) {
  enter_own_folder();
  create_known("m");
  REFUSED(plait_create_model(nullptr, "model.yaml", CPU), "name is NULL");
  REFUSED(plait_create_model("m", nullptr, CPU), "config_fname is NULL");
  REFUSED(plait_create_model("m", "absent.yaml", CPU), "absent.yaml");
  REFUSED(plait_create_model("m", write_file("a.yaml", MLP("")), CPU), "layer_sizes");
  REFUSED(plait_create_model("m", write_file("b.yaml", LINEAR "genral: {}"), CPU), "'general'");
  REFUSED(plait_create_model("m", write_file("c.yaml", "model: [}"), CPU), "c.yaml");
  REFUSED(plait_create_model("m", "model.yaml", -2), "no device -2");
  FAILS(plait_create_model("m", "model.yaml", 99), UNAVAILABLE, "99");
  REFUSED(plait_create_model_on_comm("m", "model.yaml", nullptr, CPU), "comm is NULL");
  CHECK(plait_create_distributed_model_F("m", "model.yaml", 0, CPU) != PLAIT_RESULT_SUCCESS);
  check_unchanged("m");
}

static void bad_arrays(plait_comm_t, int) {
  enter_own_folder();
  const int64_t* in = SHAPE(SAMPLES, IN);
  const int64_t* out = SHAPE(SAMPLES, OUT);
  float loss = 7;
  create_known("m");
  REFUSED(train_as(nullptr, out), "input has dimensions, but its shape is NULL");
  REFUSED(train_as(in, SHAPE(-4, -2)), "label: a tensor has the extent -2");
  REFUSED(train_as(SHAPE(INT64_MAX, 3), out), "64 bits");
  REFUSED(train_as(SHAPE(0, IN), SHAPE(0, OUT)), "empty");
  REFUSED(plait_train("m", nullptr, 2, in, labels32, 2, out, &loss, PLAIT_FLOAT, nullptr), "null");
  REFUSED(plait_train("m", inputs32, 2, in, labels32, 2, out, nullptr, PLAIT_FLOAT, nullptr),
          "loss_val");
  REFUSED(plait_train("m", inputs32, SIZE_MAX, in, labels32, 2, out, &loss, PLAIT_FLOAT, nullptr),
          "15");
  REFUSED(plait_train("m", inputs32, 2, in, labels32, 2, out, &loss, PLAIT_INT32, nullptr),
          "int32");
  REFUSED(plait_train("m", inputs32, 2, in, labels32, 2, out, &loss, (plait_datatype_t)5, nullptr),
          "5");
  REFUSED(plait_inference("m", inputs32, 2, in, nullptr, 2, out, PLAIT_FLOAT, nullptr), "output");
  REFUSED(plait_inference("m", inputs32, 2, in, labels32, 2, out, PLAIT_INT32, nullptr), "int32");
  inputs32[2][1] = NAN;
  REFUSED(train32("m", 0, SAMPLES, &loss), "not finite");
  CHECK(loss == 7);
  check_unchanged("m");
}

static void shapes_are_named_in_the_callers_order(plait_comm_t, int) {
  enter_own_folder();
  float loss;
  float outputs[SAMPLES][OUT];
  create_known("m");
  REFUSED(train_as(SHAPE(4, 3), SHAPE(2, 4)),
          "[2, 4], but the network's output has the shape [4, 2]");
  REFUSED(train_as(SHAPE(4, 3), SHAPE(1, 1)), "[1, 1]");
  REFUSED(train_as(SHAPE(3, 4), SHAPE(3, 2)), "[3, 4]");
  REFUSED(plait_train_F("m", inputs32, 2, SHAPE(3, 4), labels32, 2, SHAPE(2, 3), &loss, PLAIT_FLOAT,
                        nullptr),
          "(2, 3), but the network's output has the shape (2, 4)");
  REFUSED(plait_inference_F("m", inputs32, 2, SHAPE(3, 4), outputs, 2, SHAPE(2, 3), PLAIT_FLOAT,
                            nullptr),
          "(2, 3), but the result has the shape (2, 4)");
  plait_tensor_list_t in;
  OK(plait_tensor_list_create(&in));
  OK(plait_tensor_list_add_tensor_F(in, inputs32, 2, SHAPE(2, 6), PLAIT_FLOAT));
  REFUSED(plait_inference_multiarg("m", in, list_of(outputs, 4, 2, PLAIT_FLOAT), nullptr),
          "(2, 6)");
  check_unchanged("m");
}

static void bad_lists(plait_comm_t, int) {
  enter_own_folder();
  float loss;
  create_known("m");
  plait_tensor_list_t in = list_of(inputs32, SAMPLES, IN, PLAIT_FLOAT);
  plait_tensor_list_t wanted = list_of(labels32, SAMPLES, OUT, PLAIT_FLOAT);
  plait_tensor_list_t gone = list_of(labels32, SAMPLES, OUT, PLAIT_FLOAT);
  plait_tensor_list_t empty;
  OK(plait_tensor_list_destroy(gone));
  OK(plait_tensor_list_create(&empty));
  OK(plait_tensor_list_destroy(nullptr));
  REFUSED(plait_tensor_list_create(nullptr), "tensor_list is NULL");
  REFUSED(plait_tensor_list_destroy(gone), "destroyed");
  REFUSED(plait_tensor_list_add_tensor(gone, &loss, 1, SHAPE(1), PLAIT_FLOAT), "destroyed");
  REFUSED(plait_tensor_list_add_tensor(in, nullptr, 1, SHAPE(1), PLAIT_FLOAT), "null pointer");
  REFUSED(plait_tensor_list_add_tensor(in, &loss, 1, SHAPE(-1), PLAIT_FLOAT), "extent -1");
  REFUSED(plait_tensor_list_add_tensor(in, &loss, 1, SHAPE(1), PLAIT_NO_DTYPE), "dtype");
  REFUSED(plait_train_multiarg("m", in, gone, &loss, nullptr, nullptr), "labels is not from");
  REFUSED(plait_train_multiarg("m", in, wanted, &loss, gone, nullptr),
          "extra_loss_args is not from");
  REFUSED(plait_train_multiarg("m", in, wanted, &loss, wanted, nullptr), "1 extra arguments");
  REFUSED(plait_train_multiarg("m", nullptr, wanted, &loss, nullptr, nullptr), "inputs is NULL");
  REFUSED(plait_train_multiarg("m", empty, wanted, &loss, nullptr, nullptr), "no input");
  REFUSED(plait_train_multiarg("m", in, empty, &loss, nullptr, nullptr), "0 labels");
  REFUSED(plait_inference_multiarg("m", empty, wanted, nullptr), "got 0");
  REFUSED(plait_inference_multiarg("m", in, empty, nullptr), "0 output");
  REFUSED(plait_inference_multiarg("m", in, (plait_tensor_list_t)&loss, nullptr),
          "outputs is not from");
  OK(plait_train_multiarg("m", in, wanted, &loss, empty, nullptr));
  check_one_step("m", 1e-6);
}

static void bad_state_and_files(plait_comm_t, int) {
  enter_own_folder();
  float loss;
  plait_weights_info_t info;
  create("wide", MLP("layer_sizes: [5, 2]"));
  REFUSED(train32("wide", 0, 1, &loss), "no section 'optimizer'");
  OK(plait_save_checkpoint("wide", "wide"));
  create_known("m");
  REFUSED(plait_load_model("m", "wide/model.pt"), "does not fit");
  REFUSED(plait_load_checkpoint("m", "wide", nullptr, nullptr), "does not fit");
  REFUSED(plait_load_checkpoint("m", "absent", nullptr, nullptr), "absent");
  FAILS(plait_load_model("m", "model.yaml"), CORRUPT_DATA, "model.yaml");
  FAILS(plait_save_checkpoint("m", "model.yaml/below"), SYSTEM_ERROR, "model.yaml/below");
  REFUSED(plait_save_model("m", nullptr), "fname is NULL");
  REFUSED(plait_load_model("m", nullptr), "fname is NULL");
  REFUSED(plait_save_checkpoint("m", nullptr), "checkpoint_dir is NULL");
  REFUSED(plait_load_checkpoint("m", nullptr, nullptr, nullptr), "checkpoint_dir is NULL");
  REFUSED(plait_wandb_log_int("m", nullptr, 0, 0), "metric_name is NULL");
  REFUSED(plait_get_learning_rate("m", nullptr), "rate is NULL");
  REFUSED(plait_set_learning_rate("m", NAN), "learning rate");
  REFUSED(plait_weights_count("m", nullptr), "count is NULL");
  REFUSED(plait_weights_info("m", 0, nullptr), "info is NULL");
  REFUSED(plait_weights_info("m", 2, &info), "out of range");
  REFUSED(plait_weights_info("m", -1, &info), "out of range");
  const plait_tensor_t one = plait_tensor(&loss, PLAIT_FLOAT, 1);
  REFUSED(plait_read_weights("m", "fc0.wieght", one, nullptr), "'fc0.weight'");
  REFUSED(plait_write_weights("m", "fc0.weight", one, nullptr), "[2, 3]");
  REFUSED(plait_set_threads(-1), "-1");
  REFUSED(plait_get_threads(nullptr), "count is NULL");
  check_unchanged("m");
}

const test_case mistake_cases[] = {
    {"bad names", bad_names},
    {"a failed creation keeps the old model", a_failed_creation_keeps_the_old_model},
    {"bad arrays", bad_arrays},
    {"shapes are named in the caller's order", shapes_are_named_in_the_callers_order},
    {"bad lists", bad_lists},
    {"bad state and files", bad_state_and_files},
    {},
};
