#include "learn/scaling.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "learn/messages.hpp"

namespace plait::learn {

Scales::Scales(const std::vector<std::optional<Scale>>& scales, std::string_view key) : key_(key) {
  for (const auto& scale : scales) {
    auto& entry = entries_.emplace_back();
    if (!scale) continue;
    entry = Entry{*scale, scale->deviation, std::vector<double>(scale->mean.size())};
    for (double& value : entry->inverse) value = 1 / value;
  }
}

void Scales::refuse_count(std::size_t count) const {
  fail(ErrorCode::invalid_argument, "scaling.{0} has {1} entries, but there are {2} {0} arrays",
       key_, entries_.size(), count);
}

std::optional<Affine> Scales::map(std::size_t i, const Shape& shape, Way way) const {
  if (i >= entries_.size()) return {};
  const auto& entry = entries_[i];
  if (!entry) return {};
  const auto& [scale, inverse, zeros] = *entry;
  return Affine{way == Way::in ? scale.mean : zeros,
                way == Way::in || way == Way::divide ? inverse : scale.deviation,
                way == Way::out ? scale.mean : zeros, repeat(scale, shape)};
}

std::int64_t Scales::repeat(const Scale& scale, const Shape& shape) const {
  const std::int64_t channels = std::ssize(scale.mean);
  if (channels == 1 || shape.count() == 0) return 1;
  const std::int64_t sample = shape.count(shape.size() < 2 ? 0 : 1);
  const bool is_flat = shape.size() <= 2;
  const bool fits_first = is_flat ? sample % channels == 0 : shape[1] == channels;
  const bool fits_last = is_flat ? sample % channels == 0 : shape.back() == channels;
  if (sample == channels) return 1;
  if (scale.channels == Scale::Channels::first && fits_first) return sample / channels;
  if (scale.channels == Scale::Channels::last && fits_last) return 1;
  if (scale.channels == Scale::Channels::unstated && fits_last && !fits_first) return 1;
  fail(ErrorCode::invalid_argument,
       "scaling.{0} has {1} values, and the network's {0} has the shape {2}; {3}", key_, channels,
       describe(shape),
       fits_first || fits_last
           ? "say where the channels lie: 'channels: first' is the axis next to the samples', and "
             "'channels: last' the one that is adjacent in memory"
           : "give one value, one for each channel, or one for each element of a sample");
}

}  // namespace plait::learn
