/* Models on a group of Plait's, with no MPI. */
#include <stdlib.h>

#include "fixture.h"

static const int first_of[RANKS] = {0, 3, 3};
static const int count_of[RANKS] = {3, 0, 1};

static void create_on(plait_comm_t comm) {
  enter_own_folder();
  OK(plait_create_model_on_comm("m", write_file("model.yaml", LINEAR), comm, CPU));
  set_known_weights("m");
}

static void check_a_step_on_uneven_batches(int rank) {
  float loss = 0;
  OK(train32("m", first_of[rank], count_of[rank], &loss));
  NEAR(loss, known_loss(), 1e-6);
  check_one_step("m", 1e-6);
}

static void a_model_outlives_its_group(plait_comm_t comm, int rank) {
  plait_comm_t copy;
  OK(plait_comm_split(comm, 0, rank, &copy));
  create_on(copy);
  plait_comm_destroy(copy);
  check_a_step_on_uneven_batches(rank);
  OK(plait_destroy_model("m"));
}

static void one_ranks_bad_creation_fails_on_all(plait_comm_t comm, int rank) {
  enter_own_folder();
  const char* file = write_file("model.yaml", LINEAR);
  const bool errs = rank == 1;
  float loss;
  FAILS(plait_create_model_on_comm("m", errs ? "absent" : file, comm, CPU), INVALID_USAGE,
        "absent");
  FAILS(plait_create_model_on_comm("m", errs ? nullptr : file, comm, CPU), INVALID_USAGE, "NULL");
  FAILS(plait_create_model_on_comm(errs ? nullptr : "m", file, comm, CPU), INVALID_USAGE, "NULL");
  FAILS(plait_create_model_on_comm("m", file, comm, errs ? -7 : CPU), INVALID_USAGE, "-7");
  FAILS(train32("m", 0, 1, &loss), INVALID_USAGE, "no model named");
  OK(plait_create_model_on_comm("m", file, comm, CPU));
}

static void one_ranks_bad_batch_fails_on_all(plait_comm_t comm, int rank) {
  create_on(comm);
  const bool errs = rank == 1;
  float loss;
  plait_tensor_list_t in = list_of(inputs32, SAMPLES, IN, PLAIT_FLOAT);
  plait_tensor_list_t wanted = list_of(labels32, SAMPLES, OUT, PLAIT_FLOAT);
  if (errs) OK(plait_tensor_list_destroy(wanted));
  FAILS(train32("m", 0, 1, errs ? nullptr : &loss), INVALID_USAGE, "loss_val is NULL");
  CHECK(errs || strstr(plait_last_error(), "on rank 1") != nullptr);
  FAILS(train32("m", 0, errs ? -1 : 1, &loss), INVALID_USAGE, "extent -1");
  FAILS(plait_train_multiarg("m", in, wanted, &loss, nullptr, nullptr), INVALID_USAGE, "destroyed");
  FAILS(plait_validate_multiarg("m", in, wanted, &loss, nullptr, nullptr), INVALID_USAGE,
        "destroyed");
  FAILS(plait_train("m", inputs32, 2, SHAPE(2, errs ? 2 : IN), labels32, 2, SHAPE(2, OUT), &loss,
                    PLAIT_FLOAT, nullptr),
        INVALID_USAGE, "[2, 2]");
  if (errs) inputs32[0][0] = INFINITY;
  FAILS(train32("m", 0, 1, &loss), INVALID_USAGE, "not finite");
  check_unchanged("m");
  check_a_step_on_uneven_batches(rank);
}

static void a_rank_that_stops_frees_the_others(plait_comm_t comm, int rank) {
  create_on(comm);
  float loss;
  line_up();
  if (rank == 1 && train32("misspelt", 0, 1, &loss) != PLAIT_RESULT_SUCCESS) exit(EXIT_SUCCESS);
  FAILS(train32("m", 0, 1, &loss), PEER_LOST, "rank 1");
  check_unchanged("m");
  OK(plait_save_checkpoint("m", "rescued"));
}

const test_case rank_cases[] = {
    {"a model outlives its group", a_model_outlives_its_group},
    {"one rank's bad creation fails on all", one_ranks_bad_creation_fails_on_all},
    {"one rank's bad batch fails on all", one_ranks_bad_batch_fails_on_all},
    {"a rank that stops frees the others", a_rank_that_stops_frees_the_others},
    {},
};
