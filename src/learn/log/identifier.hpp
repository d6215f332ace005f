#pragma once

#include <string>

namespace plait::learn {

/// The configuration, with its top-level key `identifier` set to `name`. Comments and layout are
/// kept if a line can simply be added at the end.
std::string with_identifier(const std::string& configuration, const std::string& name);

}  // namespace plait::learn
