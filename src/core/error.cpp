#include "plait/core/error.hpp"

#include "core/settings.hpp"
#include "core/stack_trace.hpp"

namespace plait {

Error::Error(ErrorCode code, const std::string& message)
    : std::runtime_error(message), code_(code) {
  if (stack_traces_wanted()) print_stack_trace(message);
}

}  // namespace plait
