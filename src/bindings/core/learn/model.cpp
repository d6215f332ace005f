#include "plait/learn/model.hpp"

#include "bindings/core/learn/bind.hpp"
#include "bindings/core/learn/learner.hpp"

namespace plait::bindings {
namespace {

using learn::Model;
using learn::Tensors;
using nb::literals::operator""_a;

class PythonModel : public PythonLearner<Model> {
 public:
  using PythonLearner::PythonLearner;

  template <bool trains>
  double step(nb::handle inputs, nb::handle labels, nb::handle extra) {
    const Turn turn(turns_, arguments_);
    std::array<Tensors, 3> lists;
    try {
      lists = {turn->list(inputs, "the input"), turn->list(labels, "the label"),
               turn->list(extra, "the extra argument")};
    } catch (const std::exception&) {
      const auto reason = std::current_exception();
      without_gil(
          [&] { trains ? learner_->refuse_train(reason) : learner_->refuse_validate(reason); });
    }
    return without_gil([&] {
      return trains ? learner_->train(lists[0], lists[1], lists[2], turn->call())
                    : learner_->validate(lists[0], lists[1], lists[2], turn->call());
    });
  }

  nb::object infer(nb::handle inputs, nb::handle out) {
    const Turn turn(turns_, arguments_);
    const Tensors given = turn->list(inputs, "the input");
    if (!out.is_none()) {
      const Tensors targets = turn->list(out, "out", Access::write);
      without_gil([&] { learner_->infer(given, targets, turn->call()); });
      return nb::borrow(out);
    }
    const learn::Arrays results =
        without_gil([&] { return learner_->predict(given, turn->call()); });
    if (results.size() == 1) return turn->copy(results[0]);
    nb::list arrays;
    for (const learn::Array& result : results) arrays.append(turn->copy(result));
    return nb::tuple(arrays);
  }

  nb::object input_gradients(nb::handle inputs, nb::handle weights) {
    const Turn turn(turns_, arguments_);
    const Tensors given = turn->list(inputs, "the input");
    const Tensors factors = turn->list(weights, "the weight");
    std::vector<TensorView> targets;
    nb::list arrays;
    for (const TensorView& input : given) {
      learn::Shape shape;
      for (const Axis& axis : input.axes()) shape.push_back(axis.extent);
      arrays.append(learn::is_float(input.dtype())
                        ? turn->empty(input.dtype(), shape, targets.emplace_back())
                        : nb::none());
    }
    without_gil([&] { learner_->input_gradients(given, factors, targets, turn->call()); });
    const bool is_list = PyList_Check(inputs.ptr()) || PyTuple_Check(inputs.ptr());
    return is_list ? nb::object(nb::tuple(arrays)) : arrays[0];
  }
};

template <std::int64_t learn::Steps::* count>
std::int64_t steps(PythonModel& self) {
  return self.run([](Model& model) { return model.steps().*count; });
}

}  // namespace

void bind_model(nb::module_& module) {
  module.def(
      "resolve_configuration",
      [](nb::handle config) {
        const std::string text = learn::resolve(source_from(config)());
        return nb::bytes(text.data(), text.size());
      },
      "config"_a);
  module.def("threads", &learn::threads, "The threads that one call of a learner may use.");
  module.def("set_threads", &learn::set_threads, "count"_a, "0 restores the default.");
  module.def(
      "set_seed", [](std::uint64_t seed) { learn::set_seed(seed, learn_runtime()); }, "seed"_a,
      "Fixes the first weights and the random numbers of all that is created afterwards.");

  PythonModel::bind<PythonModel>(module, "Model", "file")
      .def("train", &PythonModel::step<true>, "inputs"_a.none(), "labels"_a.none(),
           "extra"_a.none() = nb::none(), "One training step. Returns the loss over all ranks.")
      .def("validate", &PythonModel::step<false>, "inputs"_a.none(), "labels"_a.none(),
           "extra"_a.none() = nb::none(), "The loss over all ranks, in evaluation mode.")
      .def("infer", &PythonModel::infer, "inputs"_a.none(), "out"_a.none() = nb::none(),
           "The output, or a tuple of several, in evaluation mode.")
      .def("input_gradients", &PythonModel::input_gradients, "inputs"_a.none(),
           "weights"_a.none() = nb::none(),
           "The gradient of the sum of `weights` times outputs, with respect to each input.")
      .def_prop_rw(
          "learning_rate",
          [](PythonModel& self) { return self.run([](Model& m) { return m.learning_rate(); }); },
          [](PythonModel& self, double rate) {
            self.run([&](Model& m) { m.set_learning_rate(rate); });
          },
          "The rate of the next update. A schedule goes on from a rate that is set.")
      .def_prop_ro("step_train", &steps<&learn::Steps::train>)
      .def_prop_ro("step_inference", &steps<&learn::Steps::inference>)
      .def(
          "save_model",
          [](PythonModel& self, const std::filesystem::path& file) {
            self.run(&Model::save_model, file);
          },
          "file"_a);
}

}  // namespace plait::bindings
