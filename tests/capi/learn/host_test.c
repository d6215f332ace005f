/* What a solver may do around its calls: threads, traps and exit handlers. */
#include <fenv.h>
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>

#include "fixture.h"

enum { THREADS = 3, ROUNDS = 200 };

static void* use_models(void* own_name) {
  float loss;
  float outputs[SAMPLES][OUT];
  for (int round = 0; round < ROUNDS; ++round) {
    plait_tensor_list_t in = list_of(inputs32, SAMPLES, IN, PLAIT_FLOAT);
    plait_tensor_list_t wanted = list_of(labels32, SAMPLES, OUT, PLAIT_FLOAT);
    OK(plait_train_multiarg("shared", in, wanted, &loss, nullptr, nullptr));
    OK(plait_tensor_list_destroy(in));
    OK(plait_tensor_list_destroy(wanted));
    OK(infer32("replaced", outputs));
    if (round % 10 != 0) continue;
    OK(plait_create_model("replaced", "model.yaml", CPU));
    OK(plait_create_model(own_name, "model.yaml", CPU));
    OK(plait_destroy_model(own_name));
    FAILS(infer32(own_name, outputs), INVALID_USAGE, "no model named");
    CHECK(strstr(plait_last_error(), own_name) != nullptr);
  }
  return nullptr;
}

static void threads_take_turns_on_a_model(plait_comm_t, int) {
  enter_own_folder();
  create_known("shared");
  create_known("replaced");
  create_known("alone");
  char names[THREADS][8] = {"first", "second", "third"};
  pthread_t threads[THREADS];
  for (int i = 0; i < THREADS; ++i) {
    CHECK(pthread_create(&threads[i], nullptr, use_models, names[i]) == 0);
  }
  float loss;
  for (int i = 0; i < THREADS * ROUNDS; ++i) OK(train32("alone", 0, SAMPLES, &loss));
  for (int i = 0; i < THREADS; ++i) CHECK(pthread_join(threads[i], nullptr) == 0);

  float outputs[2][SAMPLES][OUT];
  int64_t steps = 0;
  OK(infer32("shared", outputs[0]));
  OK(infer32("alone", outputs[1]));
  SAME(outputs[0], outputs[1]);
  OK(plait_get_steps("shared", &steps, nullptr));
  CHECK(steps == THREADS * ROUNDS);
}

static void destroying_frees_memory(plait_comm_t, int) {
  enter_own_folder();
  create("m", MLP("layer_sizes: [3, 100, 100, 2]") ADAM);
  size_t in_use[100];
  for (int round = 0; round < 100; ++round) {
    float loss;
    OK(plait_create_model("m", "model.yaml", CPU));
    OK(train32("m", 0, SAMPLES, &loss));
    OK(plait_destroy_model("m"));
    in_use[round] = mallinfo2().uordblks + mallinfo2().hblkhd;
  }
  CHECK(in_use[99] < in_use[20] + 80'000); /* One model takes twice that. */
}

static void traps_stay_the_solvers_own(plait_comm_t comm, int) {
  enter_own_folder();
  const int traps = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW | FE_UNDERFLOW;
  if (feenableexcept(traps) == -1) return; /* Most Arm cores cannot trap. */
  fesetround(FE_UPWARD);
  float loss;
  float outputs[SAMPLES][OUT];
  write_file("deep.yaml", MLP("layer_sizes: [3, 8, 2], activation: tanh, dropout: 0.1") ADAM);
  OK(plait_create_model_on_comm("m", "deep.yaml", comm, CPU));
  OK(train32("m", 0, SAMPLES, &loss));
  OK(plait_save_checkpoint("m", "saved"));
  OK(plait_load_checkpoint("m", "saved", nullptr, nullptr));

  create_known("in doubles");
  inputs32[0][0] = 3e38F;
  OK(train32("in doubles", 0, SAMPLES, &loss));
  CHECK(isinf(loss));
  inputs32[0][0] = NAN;
  FAILS(train32("m", 0, SAMPLES, &loss), INVALID_USAGE, "not finite");
  OK(infer32("m", outputs));
  CHECK(fegetexcept() == traps && fegetround() == FE_UPWARD);
}

static void save_at_exit(void) {
  OK(plait_save_checkpoint("m", "last"));
  OK(plait_destroy_model("m"));
}

static void an_exit_handler_may_save(plait_comm_t comm, int) {
  enter_own_folder();
  CHECK(atexit(save_at_exit) == 0);
  float loss;
  OK(plait_create_model_on_comm("m", write_file("model.yaml", LINEAR), comm, CPU));
  OK(train32("m", 0, SAMPLES, &loss));
  OK(plait_save_checkpoint("m", "first"));
}

const test_case host_cases[] = {
    {"threads take turns on a model", threads_take_turns_on_a_model},
    {"destroying frees memory", destroying_frees_memory},
    {"traps stay the solver's own", traps_stay_the_solvers_own},
    {"an exit handler may save", an_exit_handler_may_save},
    {},
};
