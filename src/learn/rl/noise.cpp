#include "learn/rl/noise.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "learn/rl/moments.hpp"
#include "learn/store/records.hpp"
#include "learn/weights.hpp"

namespace plait::learn {

void Noise::size_process(std::size_t count) {
  if (spec_.correlated && process.size() != count) process.assign(count, 0);
}

void Noise::add(std::span<float> values, Floats original, std::size_t first, Random& random) {
  double sigma = spec_.correlated ? sigma_ * std::sqrt(spec_.dt) : sigma_;
  if (spec_.adaptive) {
    Moments spread;
    spread.add(original, 1);
    sigma *= std::sqrt(spread.variance());
  }
  normals_.resize(values.size());
  random.fill_normal(normals_);
  const auto kept = static_cast<float>(1 - spec_.xi * spec_.dt);
  const float limit = clip_ > 0 ? static_cast<float>(clip_) : std::numeric_limits<float>::max();
  for (float& noise : normals_) noise *= static_cast<float>(sigma);
  for (std::size_t i = 0; spec_.correlated && i < values.size(); ++i)
    normals_[i] = process[first + i] = kept * process[first + i] + normals_[i];
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] += std::min(std::max(normals_[i], -limit), limit);
}

void Noise::add_to(std::span<float> actions, Floats wanted, Random& random) {
  size_process(actions.size());
  add(actions, wanted, 0, random);
}

void Noise::perturb(const Member& original, Member& copy, Random& random) {
  const Network& network = original.network();
  Records tensors = read_tensors(original.processor(), network);
  size_process(network.weights().count());
  std::size_t first = 0;
  for (const Parameter& parameter : network.parameters()) {
    const Record noisy = new_record(DType::float32, parameter.shape);
    original.processor().copy(tensors[parameter.name].array, noisy.array);
    add(noisy.array.as<float>(), noisy.array.as<float>(), first, random);
    first += parameter.shape.count();
    tensors[parameter.name] = noisy;
  }
  copy.write(tensors);
}

void Noise::restart(std::span<const Ending> endings, std::size_t action_size) {
  const std::size_t share = spec_.on_parameters ? process.size() : action_size;
  if (spec_.on_parameters) endings = endings.first(1);
  if (process.size() != share * endings.size()) return;
  for (std::size_t i = 0; i < endings.size(); ++i) {
    if (endings[i] != Ending::none)
      std::ranges::fill(std::span(process).subspan(i * share, share), 0);
  }
}

}  // namespace plait::learn
