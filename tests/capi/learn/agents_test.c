/* Both families of agents, on one process. */
#include "agents.h"

#define REFUSED(call, words) FAILS(call, INVALID_USAGE, words)

static void create_both(const char* name) {
  OK(plait_set_manual_seed(1));
  OK(OFF(create_system)(name, write_file("ddpg.yaml", DDPG), CPU, CPU));
  OK(plait_set_manual_seed(1));
  OK(ON(create_system)(name, write_file("ppo.yaml", PPO), CPU, CPU));
}

static plait_tensor_t doubles(const void* data, int64_t count) {
  return plait_const_tensor(data, PLAIT_DOUBLE, count);
}

/* The policy is the fixture's linear model, and Q is the sum of state and action, or `constant`. */
static void set_known_networks(const char* name, double slope, double constant) {
  const double slopes[] = {slope, slope, slope, slope, slope};
  OK(OFF(write_weights)(name, "policy/fc0.weight", doubles(weight, 6), nullptr));
  OK(OFF(write_weights)(name, "policy/fc0.bias", doubles(bias, OUT), nullptr));
  OK(OFF(write_weights)(name, "critic/fc0.weight", doubles(slopes, 5), nullptr));
  OK(OFF(write_weights)(name, "critic/fc0.bias", doubles(&constant, 1), nullptr));
  OK(OFF(write_weights)(name, "critic_target/fc0.weight", doubles(slopes, 5), nullptr));
  OK(OFF(write_weights)(name, "critic_target/fc0.bias", doubles(&constant, 1), nullptr));
}

static void predictions_are_those_of_the_weights(plait_comm_t, int) {
  enter_own_folder();
  create_both("My Agent");
  set_known_networks("My Agent", 1, 0);
  double actions[SAMPLES][OUT], twin[SAMPLES][OUT], q[SAMPLES], q_twin[SAMPLES];
  OK(OFF(predict)("My Agent", inputs, 2, SHAPE(SAMPLES, IN), actions, 2, SHAPE(SAMPLES, OUT),
                  PLAIT_DOUBLE, nullptr));
  OK(OFF(predict_F)("My Agent", inputs, 2, SHAPE(IN, SAMPLES), twin, 2, SHAPE(OUT, SAMPLES),
                    PLAIT_DOUBLE, nullptr));
  OK(OFF(evaluate)("My Agent", inputs, 2, SHAPE(SAMPLES, IN), labels, 2, SHAPE(SAMPLES, OUT), q, 1,
                   SHAPE(SAMPLES), PLAIT_DOUBLE, nullptr));
  OK(OFF(evaluate_F)("My Agent", inputs, 2, SHAPE(IN, SAMPLES), labels, 2, SHAPE(OUT, SAMPLES),
                     q_twin, 1, SHAPE(SAMPLES), PLAIT_DOUBLE, nullptr));
  SAME(actions, twin);
  SAME(q, q_twin);
  for (int i = 0; i < SAMPLES; ++i) {
    for (int j = 0; j < OUT; ++j) NEAR(actions[i][j], known_output(i, j), 1e-6);
    NEAR(q[i], inputs[i][0] + inputs[i][1] + inputs[i][2] + labels[i][0] + labels[i][1], 1e-6);
  }
  int64_t count;
  plait_weights_info_t info;
  float read[OUT][IN];
  OK(OFF(weights_count)("My Agent", &count));
  OK(OFF(weights_info)("My Agent", 0, &info));
  OK(OFF(read_weights)("My Agent", "policy/fc0.weight", plait_tensor(read, PLAIT_FLOAT, 6),
                       nullptr));
  CHECK(count == 8 && strchr(info.name, '/') != nullptr && read[1][0] == (float)weight[1][0]);
}

/* With Q = 4 and a reward of 1, the squared error is 9 after a termination and otherwise 1. */
static void endings_reach_the_target(plait_comm_t, int) {
  enter_own_folder();
  const float yes = 1, reward = 1;
  for (int form = 0; form < 4; ++form) {
    create_both("a");
    set_known_networks("a", 0, 4);
    plait_rl_step_t step = {.state = doubles(inputs[0], IN),
                            .action = plait_tensor(labels32, PLAIT_FLOAT, OUT),
                            .reward = plait_const_tensor(&reward, PLAIT_FLOAT, 1),
                            .next_state = doubles(inputs[1], IN)};
    *(form % 2 ? &step.terminated : &step.truncated) = plait_const_tensor(&yes, PLAIT_FLOAT, 1);
    for (int i = 0; i < 4; ++i) {
      OK(form < 2 ? replay("a", i, reward, form % 2) : OFF(store)("a", &step, nullptr));
    }
    float p, q;
    OK(OFF(train_step)("a", &p, &q, nullptr));
    NEAR(q, form % 2 ? 9 : 1, 1e-5);
  }
}

static void twins_store_the_same(plait_comm_t, int) {
  enter_own_folder();
  const double rewards[] = {1, -2}, ends[] = {0, 1};
  const int64_t* two = SHAPE(2);
  float losses[2][4];
  create_both("c");
  create_both("f");
  OK(plait_set_manual_seed(2)); /* So that they draw the same batches. */
  for (int i = 0; i < 3; ++i) {
    OK(OFF(update_replay_buffer_multi)("c", inputs[i], inputs[2 - i], 2, SHAPE(2, IN), labels[i], 2,
                                       SHAPE(2, OUT), rewards, 1, two, ends, 1, two, PLAIT_DOUBLE,
                                       nullptr));
    OK(OFF(update_replay_buffer_multi_F)("f", inputs[i], inputs[2 - i], 2, SHAPE(IN, 2), labels[i],
                                         2, SHAPE(OUT, 2), rewards, 1, two, ends, 1, two,
                                         PLAIT_DOUBLE, nullptr));
    OK(ON(update_rollout_buffer_multi)("c", inputs[i], 2, SHAPE(2, IN), labels[i], 2, SHAPE(2, OUT),
                                       rewards, 1, two, ends, 1, two, PLAIT_DOUBLE, nullptr));
    OK(ON(update_rollout_buffer_multi_F)("f", inputs[i], 2, SHAPE(IN, 2), labels[i], 2,
                                         SHAPE(OUT, 2), rewards, 1, two, ends, 1, two, PLAIT_DOUBLE,
                                         nullptr));
  }
  for (int i = 0; i < 2; ++i) {
    OK(OFF(train_step)(i ? "f" : "c", &losses[i][0], &losses[i][1], nullptr));
    OK(ON(train_step)(i ? "f" : "c", &losses[i][2], &losses[i][3], nullptr));
  }
  SAME(losses[0], losses[1]);
  CHECK(losses[0][1] > 0 && losses[0][3] > 0);
}

static void a_rollout_is_saved_trained_on_and_reset(plait_comm_t, int) {
  enter_own_folder();
  create_both("a");
  bool ready = true;
  for (int i = 0; i < 5; ++i) {
    OK(ON(is_ready)("a", &ready));
    CHECK(!ready);
    OK(roll("a", i, (float)i, i == 2));
    if (i == 1) OK(ON(save_checkpoint)("a", "half/way"));
  }
  OK(ON(create_system)("b", "ppo.yaml", CPU, CPU));
  OK(ON(load_checkpoint)("b", "half/way"));
  for (int i = 2; i < 5; ++i) OK(roll("b", i, (float)i, i == 2));
  int64_t steps;
  float a[2], b[2];
  OK(ON(steps_per_epoch)("a", &steps));
  CHECK(steps == 2);
  OK(ON(train_step)("a", &a[0], &a[1], nullptr));
  OK(ON(train_step)("b", &b[0], &b[1], nullptr));
  SAME(a, b);
  OK(ON(get_steps)("b", &steps));
  OK(ON(end_episodes)("a"));
  OK(ON(reset_rollout_buffer)("a"));
  OK(ON(is_ready)("a", &ready));
  CHECK(steps == 1 && !ready);

  OK(ON(load_model)("b", "half/way"));
  OK(ON(load_checkpoint)("a", "half/way"));
  OK(ON(evaluate)("a", inputs32, 2, SHAPE(2, IN), nullptr, 0, nullptr, a, 1, SHAPE(2), PLAIT_FLOAT,
                  nullptr));
  OK(ON(evaluate)("b", inputs32, 2, SHAPE(2, IN), nullptr, 0, nullptr, b, 1, SHAPE(2), PLAIT_FLOAT,
                  nullptr));
  SAME(a, b);
}

static void discrete_actions_are_integers(plait_comm_t, int) {
  enter_own_folder();
  OK(ON(create_system)("a", write_file("ppo.yaml", PPO_WITH("{type: categorical_ac}")), CPU, CPU));
  int32_t action = -1, seen[2] = {};
  const bool yes = true;
  plait_rl_step_t step = {
      .state = doubles(inputs, IN), .action = ints(&action, 1), .reward = doubles(bias, 1)};
  for (int i = 0; i < 50; ++i) {
    OK(ON(predict_tensors)("a", step.state, step.action, true, nullptr));
    CHECK(action == 0 || action == 1);
    ++seen[action];
    OK(ON(store)("a", &step, nullptr));
  }
  CHECK(seen[0] > 0 && seen[1] > 0);
  step.truncated = plait_const_tensor(&yes, PLAIT_BOOL, 1);
  REFUSED(ON(store)("a", &step, nullptr), "next state is missing");
}

static void the_seed_reaches_agents_that_exist(plait_comm_t, int) {
  enter_own_folder();
  create_both("a");
  float drawn[3][2 * OUT];
  for (int i = 0; i < 3; ++i) {
    OK(plait_set_manual_seed(5 + i / 2));
    OK(OFF(predict_explore)("a", inputs32, 1, SHAPE(IN), drawn[i], 1, SHAPE(OUT), PLAIT_FLOAT,
                            nullptr));
    OK(ON(predict_explore_F)("a", inputs32, 1, SHAPE(IN), drawn[i] + OUT, 1, SHAPE(OUT),
                             PLAIT_FLOAT, nullptr));
  }
  SAME(drawn[0], drawn[1]);
  CHECK(drawn[2][0] != drawn[0][0] && drawn[2][OUT] != drawn[0][OUT]);
}

static void mistakes_store_nothing(plait_comm_t, int) {
  enter_own_folder();
  create_both("Agent");
  float p, q;
  bool ready = true;
  REFUSED(OFF(create_system)("b", "ppo.yaml", CPU, CPU), "plait_rl_on_policy_");
  REFUSED(ON(create_system)("Agent", "ddpg.yaml", CPU, CPU), "plait_rl_off_policy_");
  REFUSED(ON(create_system)("b", "ppo.yaml", CPU, -5), "no device -5");
  REFUSED(replay("agent", 0, 1, false), "no off-policy agent named 'agent'");
  REFUSED(replay(nullptr, 0, 1, false), "name is NULL");
  REFUSED(plait_destroy_model("Agent"), "no model named");
  for (int i = 0; i < 3; ++i) OK(replay("Agent", i, 1, false));
  REFUSED(OFF(train_step)("Agent", &p, &q, nullptr), "is_ready");
  REFUSED(replay("Agent", 0, NAN, false), "finite");
  const int64_t *in = SHAPE(IN), *out = SHAPE(OUT);
  REFUSED(OFF(update_replay_buffer_F)("Agent", inputs, inputs, 2, SHAPE(IN, 2), labels, 1, out,
                                      bias, false, PLAIT_DOUBLE, nullptr),
          "(3, 2)");
  REFUSED(OFF(update_replay_buffer)("Agent", inputs, nullptr, 1, in, labels, 1, out, bias, false,
                                    PLAIT_DOUBLE, nullptr),
          "state_new");
  REFUSED(OFF(update_replay_buffer)("Agent", inputs, inputs, 1, in, labels, 1, out, nullptr, false,
                                    PLAIT_DOUBLE, nullptr),
          "reward");
  REFUSED(ON(update_rollout_buffer_F)("Agent", inputs, 1, in, labels, 1, out, bias, false,
                                      PLAIT_INT64, nullptr),
          "PLAIT_FLOAT");
  REFUSED(OFF(store)("Agent", nullptr, nullptr), "step is NULL");
  REFUSED(OFF(predict)("Agent", inputs, 1, in, nullptr, 1, out, PLAIT_DOUBLE, nullptr), "action");
  REFUSED(OFF(is_ready)("Agent", nullptr), "ready is NULL");
  REFUSED(OFF(wandb_log_int)("Agent", nullptr, 0, 0), "metric_name is NULL");
  REFUSED(OFF(save_checkpoint)("Agent", nullptr), "checkpoint_dir is NULL");
  OK(OFF(is_ready)("Agent", &ready));
  CHECK(!ready);
  OK(OFF(destroy_system)("Agent"));
  REFUSED(OFF(destroy_system)("Agent"), "create it first");
  OK(roll("Agent", 0, 1, false));
}

const test_case agent_cases[] = {
    {"predictions are those of the weights", predictions_are_those_of_the_weights},
    {"endings reach the target", endings_reach_the_target},
    {"twins store the same", twins_store_the_same},
    {"a rollout is saved, trained on and reset", a_rollout_is_saved_trained_on_and_reset},
    {"discrete actions are integers", discrete_actions_are_integers},
    {"the seed reaches agents that exist", the_seed_reaches_agents_that_exist},
    {"mistakes store nothing", mistakes_store_nothing},
    {},
};
