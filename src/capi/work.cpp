#include <exception>

#include "capi/handles.hpp"

using plait::capi::guarded;
using plait::capi::required;

namespace {

const plait::Work& work_of(plait_work_t work) { return *required(work, "work").work; }

}  // namespace

plait_result_t plait_work_wait(plait_work_t work, double timeout) {
  return guarded([&] { work_of(work).wait(plait::capi::to_timeout(timeout)); });
}

plait_result_t plait_work_test(plait_work_t work, bool* done) {
  return guarded([&] {
    required(done, "done") = work_of(work).done();
    if (*done && work_of(work).error()) std::rethrow_exception(work_of(work).error());
  });
}

plait_result_t plait_work_source(plait_work_t work, int* sender) {
  return guarded([&] { required(sender, "sender") = work_of(work).source(); });
}

plait_result_t plait_work_then(plait_work_t work,
                               void (*callback)(void* context, plait_result_t result),
                               void* context) {
  return guarded([&] {
    required(callback, "callback");
    work_of(work).then([callback, context](const std::exception_ptr& error) {
      callback(context, plait::capi::report(error));
    });
  });
}

void plait_work_destroy(plait_work_t work) { delete work; }
