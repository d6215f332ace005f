#include "fixture.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

const case_list case_lists[] = {
    {batch_cases, 1}, {mistake_cases, 1}, {state_cases, 1},          {rank_cases, RANKS},
    {host_cases, 2},  {agent_cases, 1},   {agent_rank_cases, RANKS}, {}};

const double inputs[SAMPLES][IN] = {{1, 2, 3}, {0, -1, 2}, {-2, 1, 0}, {3, 0, -1}};
const double labels[SAMPLES][OUT] = {{1, 0}, {0.5, -1}, {2, 2}, {-1, 0.25}};
float inputs32[SAMPLES][IN] = {{1, 2, 3}, {0, -1, 2}, {-2, 1, 0}, {3, 0, -1}};
float labels32[SAMPLES][OUT] = {{1, 0}, {0.5, -1}, {2, 2}, {-1, 0.25}};
const double weight[OUT][IN] = {{0.1, -0.2, 0.3}, {0.7, 0.5, -0.4}};
const double bias[OUT] = {0.05, -0.15};

static char* folder;

static int remove_entry(const char* path, const struct stat*, int, struct FTW*) {
  return remove(path);
}

static void remove_folder(void) {
  nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
  free(folder);
}

void enter_own_folder(void) {
  const char* parent = getenv("TMPDIR");
  CHECK(asprintf(&folder, "%s/plait-capi-XXXXXX", parent == nullptr ? "/tmp" : parent) > 0);
  CHECK(mkdtemp(folder) != nullptr && chdir(folder) == 0 && atexit(remove_folder) == 0);
  CHECK(freopen("stderr", "w", stderr) != nullptr);
}

const char* write_file(const char* name, const char* text) {
  FILE* file = fopen(name, "w");
  CHECK(file != nullptr && fputs(text, file) >= 0 && fclose(file) == 0);
  return name;
}

bool file_holds(const char* name, const char* words) {
  static char text[1 << 16];
  FILE* file = fopen(name, "r");
  CHECK(file != nullptr);
  text[fread(text, 1, sizeof text - 1, file)] = '\0';
  fclose(file);
  return strstr(text, words) != nullptr;
}

void create(const char* name, const char* yaml) {
  OK(plait_create_model(name, write_file("model.yaml", yaml), CPU));
}

void set_known_weights(const char* name) {
  OK(plait_write_weights(name, "fc0.weight", plait_const_tensor(weight, PLAIT_DOUBLE, 6), nullptr));
  OK(plait_write_weights(name, "fc0.bias", plait_const_tensor(bias, PLAIT_DOUBLE, OUT), nullptr));
}

void create_known(const char* name) {
  create(name, LINEAR);
  set_known_weights(name);
}

double known_output(int sample, int column) {
  double sum = bias[column];
  for (int k = 0; k < IN; ++k) sum += weight[column][k] * inputs[sample][k];
  return sum;
}

static double known_error(int sample, int column) {
  return known_output(sample, column) - labels[sample][column];
}

double known_loss(void) {
  double sum = 0;
  for (int i = 0; i < SAMPLES; ++i) {
    for (int j = 0; j < OUT; ++j) sum += pow(known_error(i, j), 2);
  }
  return sum / (SAMPLES * OUT);
}

static void check_step(const char* name, int64_t steps, double tolerance) {
  double found[OUT][IN];
  OK(plait_read_weights(name, "fc0.weight", plait_tensor(found, PLAIT_DOUBLE, 6), nullptr));
  for (int j = 0; j < OUT; ++j) {
    for (int k = 0; k < IN; ++k) {
      double slope = 0;
      for (int i = 0; i < SAMPLES; ++i) slope += 2 * known_error(i, j) * inputs[i][k];
      NEAR(found[j][k], weight[j][k] - steps * 0.1 * slope / (SAMPLES * OUT), tolerance);
    }
  }
  int64_t counted;
  OK(plait_get_steps(name, &counted, nullptr));
  CHECK(counted == steps);
}

void check_one_step(const char* name, double tolerance) { check_step(name, 1, tolerance); }
void check_unchanged(const char* name) { check_step(name, 0, 0); }

plait_result_t train32(const char* name, int first, int count, float* loss) {
  return plait_train(name, inputs32 + first, 2, SHAPE(count, IN), labels32 + first, 2,
                     SHAPE(count, OUT), loss, PLAIT_FLOAT, nullptr);
}

plait_result_t infer32(const char* name, float outputs[SAMPLES][OUT]) {
  return plait_inference(name, inputs32, 2, SHAPE(SAMPLES, IN), outputs, 2, SHAPE(SAMPLES, OUT),
                         PLAIT_FLOAT, nullptr);
}

plait_tensor_list_t list_of(void* data, int64_t rows, int64_t columns, plait_datatype_t dtype) {
  plait_tensor_list_t list;
  OK(plait_tensor_list_create(&list));
  OK(plait_tensor_list_add_tensor(list, data, 2, SHAPE(rows, columns), dtype));
  return list;
}
