#include "c10d/errors.hpp"

#include <c10/util/Exception.h>

#include <typeinfo>

namespace plait::pytorch {
namespace {

template <class C10Error>
std::exception_ptr make_error(const std::string& message) {
  return std::make_exception_ptr(C10Error({__func__, __FILE__, __LINE__}, message));
}

}  // namespace

bool is_interrupt(const Error& error) {
  return error.code() == ErrorCode::interrupted && typeid(error) != typeid(Error);
}

bool is_timeout(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const Error& failure) {
    return failure.code() == ErrorCode::timeout;
  } catch (...) {
    return false;
  }
}

std::exception_ptr to_c10_error(const std::exception_ptr& error, const std::string& note) {
  try {
    std::rethrow_exception(error);
  } catch (const Error& failure) {
    if (is_interrupt(failure)) return error;
    const std::string message = c10::str("Plait: ", failure.what(), note);
    if (failure.code() == ErrorCode::invalid_argument) return make_error<c10::ValueError>(message);
    if (failure.code() == ErrorCode::invalid_type) return make_error<c10::TypeError>(message);
    return make_error<c10::DistBackendError>(message);
  } catch (...) {
    return error;
  }
}

}  // namespace plait::pytorch
