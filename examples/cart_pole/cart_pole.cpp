// TD3 learns to balance a pole on a cart, and to bring the cart to the middle of its track.
//
//   ./cart_pole [STEPS]
#include <array>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <fstream>
#include <plait/learn/agent.hpp>
#include <print>
#include <random>
#include <string>

namespace {

constexpr int longest_episode = 200;
constexpr double seconds_per_step = 0.04;

/// The cart's position and speed, and the pole's angle from upright and its rate.
using State = std::array<double, 4>;

/// `push` lies between -1 and 1.
State moved(const State& state, double push) {
  constexpr double gravity = 9.81;
  constexpr double total_mass = 1.1;
  constexpr double pole_share = 0.1 / total_mass;
  constexpr double half_length = 0.5;
  auto [x, speed, angle, rate] = state;
  const double sine = std::sin(angle);
  const double cosine = std::cos(angle);
  const double drive = 10 * push / total_mass + pole_share * half_length * rate * rate * sine;
  const double turn =
      (gravity * sine - cosine * drive) / (half_length * (4.0 / 3 - pole_share * cosine * cosine));
  speed += seconds_per_step * (drive - pole_share * half_length * turn * cosine);
  rate += seconds_per_step * turn;
  return {x + seconds_per_step * speed, speed, angle + seconds_per_step * rate, rate};
}

bool has_failed(const State& state) { return std::abs(state[0]) > 2.4 || std::abs(state[2]) > 0.8; }

double reward_of(const State& state) { return 1 - std::abs(state[0]) / 4 - std::abs(state[2]) / 2; }

void train(plait::learn::Agent& agent, std::int64_t steps) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): every run is the same.
  std::uniform_real_distribution<> any(-1, 1);
  for (std::int64_t step = 0; step < steps;) {
    State state{1.5 * any(random), 0, 0.3 * any(random), 0};
    double total = 0;
    for (int length = 1;; ++length) {
      double push = 0;
      agent.predict(state, {&push, 1}, /*explore=*/true);
      const State next = moved(state, push);
      const double reward = reward_of(next);
      // A pole that is still up when time runs out could have earned more.
      const bool failed = has_failed(next);
      const bool timed_out = length == longest_episode;
      agent.store({.state = state,
                   .action = {&push, 1},
                   .reward = {&reward, 1},
                   .next_state = next,
                   .terminated = plait::TensorView(&failed, 1),
                   .truncated = plait::TensorView(&timed_out, 1)});
      if (agent.is_ready()) agent.train_step();
      state = next;
      total += reward;
      ++step;
      if (failed || timed_out) break;
    }
    agent.log("episode_return", step, total);
  }
}

void demonstrate(plait::learn::Agent& agent) {
  std::ofstream file("episode.txt");
  State state{-1.2, 0, 0.25, 0};
  int length = 0;
  for (; length < longest_episode && !has_failed(state); ++length) {
    std::println(file, "{} {} {}", length * seconds_per_step, state[0], state[2]);
    double push = 0;
    agent.predict(state, {&push, 1});
    state = moved(state, push);
  }
  std::println("steps balanced: {}\ndistance from the middle: {:.3f}", length, std::abs(state[0]));
}

}  // namespace

int main(int argc, char** argv) try {
  plait::learn::set_seed(1);
  plait::learn::Agent agent("config.yaml", {.name = "cart"});
  train(agent, argc > 1 ? std::stoll(argv[1]) : 20'000);
  demonstrate(agent);
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  std::fputs("\n", stderr);
  return 1;
}
