/* An OpenMP solver whose threads trap, and which shares them with torch. test_programs.py builds
 * it. */
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier): for feenableexcept.
#include <fenv.h>
#include <math.h>
#include <plait.h>
#include <stdio.h>

enum { SAMPLES = 1 << 14, WIDTH = 8, TRAPS = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW };

static float x[SAMPLES][WIDTH], y[SAMPLES][WIDTH];

static int trapping_threads(void) {
  int count = 0;
#pragma omp parallel num_threads(2) reduction(+ : count)
  count += fegetexcept() == TRAPS;
  return count;
}

int main(int argc, char** argv) {
  feenableexcept(TRAPS);
  const int before = trapping_threads();
  const int64_t shape[] = {SAMPLES, WIDTH};
  for (int i = 0; i < SAMPLES; ++i) x[i][0] = x[i][1] = x[i][2] = x[i][3] = INFINITY;
  if (plait_set_threads(2)) return 1;
  for (int i = 1; i < argc; ++i) {
    float loss;
    if (plait_create_model("m", argv[i], PLAIT_DEVICE_CPU)) return 1;
    plait_train("m", x, 2, shape, y, 2, shape, &loss, PLAIT_FLOAT, nullptr);
    puts(plait_last_error());
    if (plait_inference("m", x, 2, shape, y, 2, shape, PLAIT_FLOAT, nullptr)) return 1;
  }
  return trapping_threads() == before ? 0 : 2;
}
