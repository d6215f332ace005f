/* Fits a small network to noisy samples of a curve, and writes both to curve.txt. */
#include <math.h>
#include <plait.h>
#include <stdio.h>
#include <stdlib.h>

enum { BATCH = 128 };

/* Plait has printed the reason already. */
static void check(plait_result_t result) {
  if (result != PLAIT_RESULT_SUCCESS) exit(EXIT_FAILURE);
}

static float random_between(float low, float high) {
  return low + (high - low) * ((float)rand() / (float)RAND_MAX);
}

int main(int argc, char** argv) {
  const long steps = argc > 1 ? strtol(argv[1], nullptr, 10) : 5000;
  check(plait_set_manual_seed(1));
  check(plait_create_model("curve", "config.yaml", PLAIT_DEVICE_CPU));

  const int64_t shape[] = {BATCH, 1};
  float x[BATCH] = {}, y[BATCH] = {}, fitted[BATCH], loss = 0;
  for (long step = 0; step < steps; ++step) {
    for (int i = 0; i < BATCH; ++i) {
      x[i] = -3 + 6 * ((float)i + random_between(0, 1)) / BATCH;
      y[i] = sinf(3 * x[i]) * expf(-x[i] * x[i] / 4) + random_between(-0.1F, 0.1F);
    }
    check(plait_train("curve", x, 2, shape, y, 2, shape, &loss, PLAIT_FLOAT, nullptr));
  }
  check(plait_inference("curve", x, 2, shape, fitted, 2, shape, PLAIT_FLOAT, nullptr));
  printf("loss: %g\n", loss);

  FILE* file = fopen("curve.txt", "w");
  if (file == nullptr) return perror("curve.txt"), EXIT_FAILURE;
  for (int i = 0; i < BATCH; ++i) fprintf(file, "%g %g %g\n", x[i], y[i], fitted[i]);
  return fclose(file) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
