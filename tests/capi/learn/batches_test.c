/* Every form of call gives what a linear model gives on paper. */
#include "fixture.h"

static void check_outputs(float outputs[SAMPLES][OUT]) {
  for (int i = 0; i < SAMPLES; ++i) {
    for (int j = 0; j < OUT; ++j) NEAR(outputs[i][j], known_output(i, j), 1e-6);
  }
  memset(outputs, 0, sizeof(float[SAMPLES][OUT]));
}

static void floats_in_both_orders(plait_comm_t, int) {
  enter_own_folder();
  float outputs[SAMPLES][OUT];
  float loss[2] = {0, 7};
  create_known("m");
  OK(infer32("m", outputs));
  check_outputs(outputs);
  OK(plait_inference_F("m", inputs32, 2, SHAPE(IN, SAMPLES), outputs, 1, SHAPE(8), PLAIT_FLOAT,
                       nullptr));
  check_outputs(outputs);
  OK(plait_validate("m", inputs32, 2, SHAPE(SAMPLES, IN), labels32, 2, SHAPE(SAMPLES, OUT), loss,
                    PLAIT_FLOAT, nullptr));
  NEAR(loss[0], known_loss(), 1e-6);
  check_unchanged("m");
  OK(train32("m", 0, SAMPLES, loss));
  NEAR(loss[0], known_loss(), 1e-6);
  check_one_step("m", 1e-6);

  create_known("m");
  OK(plait_train_F("m", inputs32, 2, SHAPE(IN, SAMPLES), labels32, 2, SHAPE(OUT, SAMPLES), loss,
                   PLAIT_FLOAT, nullptr));
  check_one_step("m", 1e-6);
  CHECK(loss[1] == 7);
}

static void doubles_are_never_rounded_to_float(plait_comm_t, int) {
  enter_own_folder();
  double outputs[SAMPLES][OUT];
  double loss = 0;
  create_known("m");
  OK(plait_inference("m", inputs, 2, SHAPE(SAMPLES, IN), outputs, 2, SHAPE(SAMPLES, OUT),
                     PLAIT_DOUBLE, nullptr));
  NEAR(outputs[3][1], known_output(3, 1), 1e-14);
  OK(plait_validate_F("m", inputs, 2, SHAPE(IN, SAMPLES), labels, 2, SHAPE(OUT, SAMPLES), &loss,
                      PLAIT_DOUBLE, nullptr));
  NEAR(loss, known_loss(), 1e-14);
  loss = 0;
  OK(plait_train("m", inputs, 2, SHAPE(SAMPLES, IN), labels, 2, SHAPE(SAMPLES, OUT), &loss,
                 PLAIT_DOUBLE, nullptr));
  NEAR(loss, known_loss(), 1e-14);
  check_one_step("m", 1e-14);
}

static void lists_borrow_data_and_copy_shapes(plait_comm_t, int) {
  enter_own_folder();
  float later[SAMPLES][IN] = {};
  float outputs[SAMPLES][OUT];
  float loss = 0;
  int64_t shape[] = {IN, SAMPLES};
  plait_tensor_list_t in;
  OK(plait_tensor_list_create(&in));
  OK(plait_tensor_list_add_tensor_F(in, later, 2, shape, PLAIT_FLOAT));
  shape[0] = -1;
  memcpy(later, inputs32, sizeof later);
  plait_tensor_list_t wanted = list_of(labels32, SAMPLES, OUT, PLAIT_FLOAT);

  create_known("m");
  OK(plait_inference_multiarg("m", in, list_of(outputs, SAMPLES, OUT, PLAIT_FLOAT), nullptr));
  check_outputs(outputs);
  OK(plait_validate_multiarg("m", in, wanted, &loss, nullptr, nullptr));
  NEAR(loss, known_loss(), 1e-6);
  OK(plait_train_multiarg("m", in, wanted, &loss, nullptr, nullptr));
  check_one_step("m", 1e-6);
}

static void several_inputs_and_outputs(plait_comm_t, int) {
  enter_own_folder();
  create("critic", "model: {type: criticmlp, parameters: {layer_sizes: [3, 1]}}");
  OK(plait_write_weights("critic", "fc0.weight", plait_const_tensor(weight, PLAIT_DOUBLE, IN),
                         nullptr));
  OK(plait_write_weights("critic", "fc0.bias", plait_const_tensor(bias, PLAIT_DOUBLE, 1), nullptr));
  int32_t state[] = {1, 2};
  int64_t action = 3;
  double value = 0;
  plait_tensor_list_t in = list_of(state, 1, 2, PLAIT_INT32);
  OK(plait_tensor_list_add_tensor(in, &action, 2, SHAPE(1, 1), PLAIT_INT64));
  OK(plait_inference_multiarg("critic", in, list_of(&value, 1, 1, PLAIT_DOUBLE), nullptr));
  NEAR(value, known_output(0, 0), 1e-14);

  create("actor",
         "model: {type: sacmlp, parameters: {layer_sizes: [3, 4, 1],"
         " state_dependent_sigma: false, log_sigma_init: -2}}");
  float mean = 99;
  float log_sigma = 0;
  in = list_of(inputs32, 1, IN, PLAIT_FLOAT);
  plait_tensor_list_t out = list_of(&mean, 1, 1, PLAIT_FLOAT);
  FAILS(plait_inference_multiarg("actor", in, out, nullptr), INVALID_USAGE, "the network gives 2");
  CHECK(mean == 99);
  OK(plait_tensor_list_add_tensor(out, &log_sigma, 0, nullptr, PLAIT_FLOAT));
  OK(plait_inference_multiarg("actor", in, out, nullptr));
  CHECK(mean != 99 && log_sigma == -2);
}

static void strides_and_mixed_types(plait_comm_t, int) {
  enter_own_folder();
  float transposed[IN][SAMPLES];
  for (int i = 0; i < SAMPLES * IN; ++i) transposed[i % IN][i / IN] = inputs32[i / IN][i % IN];
  const int64_t* shape = SHAPE(SAMPLES, IN);
  const plait_tensor_t in = plait_strided(transposed, PLAIT_FLOAT, 2, shape, SHAPE(4, 16));
  const plait_tensor_t wanted = plait_const_tensor(labels, PLAIT_DOUBLE, 8);
  double backwards[8];
  double loss = 0;
  create_known("m");
  OK(plait_inference_tensors(
      "m", in, plait_strided(backwards + 7, PLAIT_DOUBLE, 1, SHAPE(8), SHAPE(-8)), nullptr));
  for (int i = 0; i < 8; ++i) NEAR(backwards[7 - i], known_output(i / OUT, i % OUT), 1e-14);
  OK(plait_validate_tensors("m", in, wanted, plait_tensor(&loss, PLAIT_DOUBLE, 1), nullptr));
  NEAR(loss, known_loss(), 1e-14);
  OK(plait_train_tensors("m", in, wanted, plait_tensor(&loss, PLAIT_DOUBLE, 1), nullptr));
  check_one_step("m", 1e-14);
}

static void gradients_by_the_inputs(plait_comm_t, int) {
  enter_own_folder();
  float slopes[SAMPLES][IN];
  const int64_t* shape = SHAPE(SAMPLES, IN);
  const plait_tensor_t in = plait_strided(inputs32, PLAIT_FLOAT, 2, shape, nullptr);
  const plait_tensor_t out = plait_strided(slopes, PLAIT_FLOAT, 2, shape, nullptr);
  const plait_tensor_t factors = plait_const_tensor(labels32, PLAIT_FLOAT, 8);
  create_known("m");
  OK(plait_input_gradients_tensors("m", in, out, &factors, nullptr));
  NEAR(slopes[1][2], labels[1][0] * weight[0][2] + labels[1][1] * weight[1][2], 1e-6);
  OK(plait_input_gradients_lists("m", list_of(inputs32, SAMPLES, IN, PLAIT_FLOAT),
                                 list_of(slopes, SAMPLES, IN, PLAIT_FLOAT), nullptr, nullptr));
  NEAR(slopes[1][2], weight[0][2] + weight[1][2], 1e-6);
  check_unchanged("m");
}

const test_case batch_cases[] = {
    {"floats in both orders", floats_in_both_orders},
    {"doubles are never rounded to float", doubles_are_never_rounded_to_float},
    {"lists borrow data and copy shapes", lists_borrow_data_and_copy_shapes},
    {"several inputs and outputs", several_inputs_and_outputs},
    {"strides and mixed types", strides_and_mixed_types},
    {"gradients by the inputs", gradients_by_the_inputs},
    {},
};
