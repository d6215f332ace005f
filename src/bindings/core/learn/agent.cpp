#include "plait/learn/agent.hpp"

#include <nanobind/stl/pair.h>

#include "bindings/core/learn/bind.hpp"
#include "bindings/core/learn/learner.hpp"

namespace plait::bindings {
namespace {

using learn::Agent;
using nb::literals::operator""_a;

std::optional<TensorView> unless_absent(const Turn& turn, nb::handle value, const char* name) {
  if (value.is_none() || value.is(Py_False)) return {};
  return turn->numbers(value, name);
}

class PythonAgent : public PythonLearner<Agent> {
 public:
  using PythonLearner::PythonLearner;

  void store(nb::handle state, nb::handle action, nb::handle reward, nb::handle next_state,
             nb::handle terminated, nb::handle truncated) {
    const Turn turn(turns_, arguments_);
    learn::Transitions step{false,
                            turn->numbers(state, "the state"),
                            turn->numbers(action, "the action"),
                            turn->numbers(reward, "the reward"),
                            unless_absent(turn, next_state, "the next state"),
                            unless_absent(turn, terminated, "terminated"),
                            unless_absent(turn, truncated, "truncated")};
    // A reward that was computed from an action of one component has an axis too.
    step.many =
        !step.reward.axes().empty() && (step.reward.count() != 1 || has_one_row(step.state));
    without_gil([&] { learner_->store(step, turn->call()); });
  }

  nb::object predict(nb::handle state, bool explore) {
    const Turn turn(turns_, arguments_);
    const TensorView states = turn->numbers(state, "the state");
    const learn::Array actions =
        without_gil([&] { return learner_->predict(states, explore, turn->call()); });
    if (!learner_->is_discrete()) return turn->copy(actions);
    std::vector<std::int64_t> choices(std::from_range, actions.as<float>());
    return turn->copy({choices.data(), DType::int64, {}, actions.shape});
  }

  nb::object evaluate(nb::handle state, nb::handle action) {
    const Turn turn(turns_, arguments_);
    const TensorView states = turn->numbers(state, "the state");
    const auto actions = unless_absent(turn, action, "the action");
    return turn->copy(
        without_gil([&] { return learner_->evaluate(states, actions, turn->call()); }));
  }

  nb::dict last_batch() {
    const Turn turn(turns_, arguments_);
    nb::dict named;
    for (const auto& [name, array] : learner_->last_batch())
      named[name.c_str()] = turn->copy(array);
    return named;
  }

 private:
  static bool has_one_row(const TensorView& state) {
    return state.axes().size() > 1 && state.axes()[0].extent == 1;
  }
};

template <auto method>
auto call(PythonAgent& self) {
  return self.run(method);
}

std::pair<double, double> train_step(PythonAgent& self) {
  const learn::Losses losses = self.run(&Agent::train_step, learn::Call());
  return {losses.policy, losses.value};
}

}  // namespace

void bind_agent(nb::module_& module) {
  PythonAgent::bind<PythonAgent>(module, "Agent", "folder")
      .def("store", &PythonAgent::store, "state"_a.none(), "action"_a.none(), "reward"_a.none(),
           "next_state"_a.none() = nb::none(), "terminated"_a.none() = false,
           "truncated"_a.none() = false,
           "Stores one step: of one environment if the reward is a number, and else of several.")
      .def("predict", &PythonAgent::predict, "state"_a.none(), "explore"_a = false,
           "The action for a state, or for each of a batch.")
      .def("evaluate", &PythonAgent::evaluate, "state"_a.none(), "action"_a.none() = nb::none(),
           "The first critic's Q, or PPO's V.")
      .def("is_ready", &call<&Agent::is_ready>, "Whether every rank has stored enough to train.")
      .def("train_step", &train_step,
           "Trains on one batch. Returns the policy's and the values' loss.")
      .def("steps_per_epoch", &call<&Agent::steps_per_epoch>,
           "The training steps that use each transition of every rank's rollout once.")
      .def("end_episodes", &call<&Agent::end_episodes>,
           "Before environments are restarted: their running episodes count as truncated.")
      .def("reset_rollout", &call<&Agent::reset_rollout>)
      .def("last_batch", &PythonAgent::last_batch, "What the last training step drew and computed.")
      .def_prop_ro("is_on_policy", &call<&Agent::is_on_policy>)
      .def_prop_ro("is_discrete", &call<&Agent::is_discrete>)
      .def_prop_ro("step_train", &call<&Agent::train_steps>);
}

}  // namespace plait::bindings
