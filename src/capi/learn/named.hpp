#pragma once

#include <algorithm>
#include <cstring>
#include <optional>
#include <string>
#include <utility>

#include "capi/learn/arguments.hpp"
#include "capi/learn/registry.hpp"
#include "learn/messages.hpp"
#include "plait/learn/setup.hpp"

namespace plait::capi {

/// The learners of one kind, by the names that the program gave them.
template <class Learner>
class Named {
 public:
  /// `kind` is what messages call one.
  constexpr explicit Named(const char* kind) : kind_(kind) {}

  /// `make(config, placement)` returns the learner. The other arguments are checked as it reads
  /// `config`, where all ranks hear of one rank's mistake.
  template <class Make>
  void create(const char* name, const char* config_fname, std::optional<Communicator> group,
              int device, const Make& make) {
    const learn::ReadSource config = [&] {
      if (std::strlen(text(name, "name")) >= PLAIT_MAX_NAME_BYTES) {
        learn::refuse("a name must be shorter than " + std::to_string(PLAIT_MAX_NAME_BYTES) +
                      " bytes");
      }
      check_device(device);
      return learn::Source::file(text(config_fname, "config_fname"));
    };
    const std::string key = name == nullptr ? "" : name;
    registry_.put(key, make(config, learn::Placement{key, std::move(group), to_device(device)}));
  }

  void destroy(const char* name) {
    if (!registry_.erase(text(name, "name"))) refuse_unknown(name);
  }

  /// The whole body of a C function: runs `body(learner)`.
  template <class Body>
  plait_result_t use(const char* name, const Body& body) {
    return reported([&] {
      const auto held = registry_.find(text(name, "name"));
      if (held.object == nullptr) refuse_unknown(name);
      body(*held.object);
    });
  }

  template <class Body>
  void for_each(const Body& body) {
    for (const std::string& name : registry_.names()) {
      if (const auto held = registry_.find(name); held.object != nullptr) body(*held.object);
    }
  }

 private:
  [[noreturn]] void refuse_unknown(const char* name) {
    refuse_unknown_name(kind_, name, registry_.names());
  }

  const char* kind_;
  Registry<Learner> registry_;
};

}  // namespace plait::capi
