#pragma once

#include <exception>
#include <string>

#include "plait/core/error.hpp"

namespace plait::pytorch {

/// Whether the interrupt hook threw it, and so must get it back unchanged.
bool is_interrupt(const Error& error);

bool is_timeout(const std::exception_ptr& error);

/// A bad argument as ValueError or TypeError, and Plait's other errors as DistBackendError, with
/// `note` after the message.
std::exception_ptr to_c10_error(const std::exception_ptr& error, const std::string& note = {});

}  // namespace plait::pytorch
