/* Seeds, rates, weights, files and the log. */
#include <stdlib.h>

#include "fixture.h"

#define NOISY MLP("layer_sizes: [3, 16, 2], dropout: 0.5") ADAM

static void train_some(const char* name, float losses[4]) {
  for (int i = 0; i < 4; ++i) OK(train32(name, 0, SAMPLES, &losses[i]));
}

static void a_seed_fixes_weights_and_dropout(plait_comm_t, int) {
  enter_own_folder();
  float losses[3][4];
  const int seeds[] = {-5, -5, 6};
  for (int i = 0; i < 3; ++i) {
    OK(plait_set_manual_seed(seeds[i]));
    create("m", NOISY);
    train_some("m", losses[i]);
  }
  SAME(losses[0], losses[1]);
  CHECK(losses[0][0] != losses[2][0]);
  OK(plait_set_cuda_manual_seed(1));
  OK(plait_set_cudnn_benchmark(true));
  OK(plait_set_cuda_allow_tf32(false));
}

static void a_checkpoint_resumes_exactly(plait_comm_t, int) {
  enter_own_folder();
  float losses[2][4];
  float outputs[2][SAMPLES][OUT];
  create("m", NOISY);
  train_some("m", losses[0]);
  OK(infer32("m", outputs[0]));
  OK(plait_save_checkpoint("m", "new/folder"));
  OK(plait_save_model("m", "other/model.pt"));
  train_some("m", losses[0]);

  int64_t trained = 0;
  int64_t inferred = 0;
  create("m", NOISY);
  OK(plait_load_checkpoint("m", "new/folder", nullptr, nullptr));
  OK(plait_load_checkpoint("m", "new/folder", &trained, &inferred));
  CHECK(trained == 4 && inferred == 1);
  train_some("m", losses[1]);
  SAME(losses[0], losses[1]);
  const char* files[] = {"other/model.pt", "new/folder/model.pt"};
  for (int i = 0; i < 2; ++i) {
    create("m", NOISY);
    OK(plait_load_model("m", files[i]));
    OK(infer32("m", outputs[1]));
    SAME(outputs[0], outputs[1]);
  }
}

static void the_rate_is_read_and_set(plait_comm_t, int) {
  enter_own_folder();
  float loss;
  double rate = 0;
  create("m", LINEAR "lr_scheduler: {type: step, parameters: {step_size: 1, gamma: 0.5}}");
  OK(plait_get_learning_rate("m", &rate));
  CHECK(rate == 0.1);
  OK(plait_set_learning_rate("m", 0.02));
  OK(train32("m", 0, SAMPLES, &loss));
  OK(plait_get_learning_rate("m", &rate));
  NEAR(rate, 0.01, 1e-15);
}

static void weights_are_listed(plait_comm_t, int) {
  enter_own_folder();
  int64_t count = 0;
  plait_weights_info_t info;
  create("m", NOISY);
  OK(plait_weights_count("m", &count));
  CHECK(count == 4);
  OK(plait_weights_info("m", 0, &info));
  CHECK(strcmp(info.name, "fc0.weight") == 0 && info.dtype == PLAIT_FLOAT && info.count == 48);
  CHECK(info.dim == 2 && info.shape[0] == 16 && info.shape[1] == 3);
}

static void metrics_reach_the_log(plait_comm_t, int) {
  enter_own_folder();
  setenv("PLAIT_LOGDIR", "log", true);
  create("m", LINEAR "general: {enable_wandb_hook: true}");
  OK(plait_wandb_log_int("m", "cells", 5'000'000'000, 3));
  OK(plait_wandb_log_float("m", "mass", 2, 0.5F));
  OK(plait_wandb_log_double("m", "energy", 3, -0.25));
  CHECK(file_holds("log/plait.log", "model: m, step: 5000000000, cells: 3"));
  CHECK(file_holds("log/plait.log", "step: 2, mass: 0.5"));
  CHECK(file_holds("log/plait.log", "step: 3, energy: -0.25"));
}

static void threads_are_chosen(plait_comm_t, int) {
  int count = 0;
  setenv("PLAIT_THREADS", "5", true);
  OK(plait_set_threads(3));
  OK(plait_get_threads(&count));
  CHECK(count == 3);
  OK(plait_set_threads(0));
  OK(plait_get_threads(&count));
  CHECK(count == 5);
}

const test_case state_cases[] = {
    {"a seed fixes weights and dropout", a_seed_fixes_weights_and_dropout},
    {"a checkpoint resumes exactly", a_checkpoint_resumes_exactly},
    {"the rate is read and set", the_rate_is_read_and_set},
    {"weights are listed", weights_are_listed},
    {"metrics reach the log", metrics_reach_the_log},
    {"threads are chosen", threads_are_chosen},
    {},
};
