/* Small models and data for the tests of learning. */
#ifndef PLAIT_TESTS_CAPI_LEARN_FIXTURE_H
#define PLAIT_TESTS_CAPI_LEARN_FIXTURE_H

#include <math.h>

#include "../harness.h"

#define MLP(parameters) "model: {type: mlp, parameters: {" parameters "}}\n"
#define SGD "loss: {type: mse}\noptimizer: {type: sgd, parameters: {learning_rate: 0.1}}\n"
#define ADAM "loss: {type: mse}\noptimizer: {type: adam, parameters: {learning_rate: 0.01}}\n"
#define LINEAR MLP("layer_sizes: [3, 2]") SGD

#define SHAPE(...) ((const int64_t[]){__VA_ARGS__})
#define SAME(a, b) CHECK(memcmp((const char*)(a), (const char*)(b), sizeof(a)) == 0)
#define NEAR(a, b, tolerance) CHECK(fabs((double)(a) - (b)) <= (tolerance))

enum { SAMPLES = 4, IN = 3, OUT = 2, CPU = PLAIT_DEVICE_CPU };

extern const test_case batch_cases[], mistake_cases[], host_cases[], rank_cases[], state_cases[];
extern const test_case agent_cases[], agent_rank_cases[];

/* A batch for LINEAR, and the weights that `create_known` gives it. */
extern const double inputs[SAMPLES][IN], labels[SAMPLES][OUT], weight[OUT][IN], bias[OUT];
extern float inputs32[SAMPLES][IN], labels32[SAMPLES][OUT];

/* Moves into an empty folder, which is removed at exit. Messages go to the file "stderr" there. */
void enter_own_folder(void);

/* Writes the file, and returns its name. */
const char* write_file(const char* name, const char* text);
bool file_holds(const char* name, const char* words);

void create(const char* name, const char* yaml);
void create_known(const char* name);
void set_known_weights(const char* name);

/* What the known weights give, computed here. */
double known_output(int sample, int column);
double known_loss(void);
/* Checks the weights after one step of SGD on the whole batch. */
void check_one_step(const char* name, double tolerance);
void check_unchanged(const char* name);

/* One step on so many samples of the float batch. */
plait_result_t train32(const char* name, int first, int count, float* loss);
plait_result_t infer32(const char* name, float outputs[SAMPLES][OUT]);
plait_tensor_list_t list_of(void* data, int64_t rows, int64_t columns, plait_datatype_t dtype);

#endif
