/* Agents on a group of Plait's, with no MPI. */
#include "agents.h"

static void one_ranks_bad_agent_fails_on_all(plait_comm_t comm, int rank) {
  enter_own_folder();
  const char *ddpg = write_file("ddpg.yaml", DDPG), *ppo = write_file("ppo.yaml", PPO);
  const bool errs = rank == 1;
  FAILS(OFF(create_system_on_comm)("a", ppo, comm, CPU, CPU), INVALID_USAGE, "describes PPO");
  FAILS(OFF(create_system_on_comm)("a", errs ? ppo : ddpg, comm, CPU, CPU), INVALID_USAGE,
        "differ");
  FAILS(ON(create_system_on_comm)("a", ppo, comm, CPU, errs ? -7 : CPU), INVALID_USAGE, "-7");
  OK(ON(create_system_on_comm)("a", ppo, comm, CPU, CPU));
}

static void one_ranks_null_result_hangs_nobody(plait_comm_t comm, int rank) {
  enter_own_folder();
  OK(OFF(create_system_on_comm)("a", write_file("ddpg.yaml", DDPG), comm, CPU, CPU));
  const bool errs = rank == 1;
  bool ready = false;
  int rounds = 0;
  for (; !ready; ++rounds) {
    for (int i = 0; i <= rank; ++i) OK(replay("a", rounds + i, rank, false));
    OK(OFF(is_ready)("a", &ready));
  }
  CHECK(rounds == 4); /* As rank 0 needs, which fills slowest. */

  int64_t steps;
  float p, q;
  const plait_result_t own = errs ? PLAIT_RESULT_INVALID_USAGE : PLAIT_RESULT_SUCCESS;
  CHECK(OFF(is_ready)("a", errs ? nullptr : &ready) == own);
  CHECK(OFF(steps_per_epoch)("a", errs ? nullptr : &steps) == own);
  FAILS(OFF(train_step)("a", &p, errs ? nullptr : &q, nullptr), INVALID_USAGE,
        "q_loss_val is NULL");
  OK(OFF(train_step)("a", &p, &q, nullptr));
  OK(OFF(get_steps)("a", &steps));
  CHECK(steps == 1);
}

const test_case agent_rank_cases[] = {
    {"one rank's bad agent fails on all", one_ranks_bad_agent_fails_on_all},
    {"one rank's null result hangs nobody", one_ranks_null_result_hangs_nobody},
    {},
};
