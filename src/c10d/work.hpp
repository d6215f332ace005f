#pragma once

#include <ATen/core/ivalue.h>
#include <c10/util/SmallVector.h>

#include <chrono>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>

#include "c10d/compat.hpp"
#include "c10d/group.hpp"
#include "c10d/operands.hpp"

namespace plait::pytorch {

/// What c10d and its profiler call a call.
struct CallName {
  c10d::OpType type;
  const char* title;
};

/// The rest of a call that goes on after its first collective.
using Continuation = std::function<void(Operands&)>;

/// An asynchronous c10d call, made of any number of the communicator's. It keeps itself and its
/// tensors alive until they are done. Results are then in place for every thread and stream.
class AsyncCall final : public compat::Work {
 public:
  using FuturePtr = c10::intrusive_ptr<c10::ivalue::Future>;

  AsyncCall(std::shared_ptr<Group> group, CallName name, std::uint64_t sequence_number,
            Operands operands);

  /// Adds a part. When it has succeeded, `next` runs before any later collective. Only one part of
  /// a call may have a `next`.
  void follow(plait::Work part, Continuation next = {});

  /// Adds the parts and the results of another call.
  void follow(AsyncCall& other);

  /// Says that there are no more parts. With an `error`, the call fails once they are done.
  void seal(const std::exception_ptr& error = nullptr);

  [[nodiscard]] const Operands& operands() const { return operands_; }

  bool isCompleted() override;
  [[nodiscard]] bool isSuccess() const override;
  [[nodiscard]] std::exception_ptr exception() const override;
  [[nodiscard]] int sourceRank() const override;
  Tensors result() override;
  bool wait(std::chrono::milliseconds timeout) override;
  void abort() override;
  FuturePtr getFuture() override;
  FuturePtr getFutureResult() override;
  [[nodiscard]] bool hasFutureResult() const override { return true; }
  [[nodiscard]] std::uint64_t getSequencenumber() const override { return sequence_number_; }

 private:
  [[nodiscard]] Group::Tally& tally() const;
  [[nodiscard]] bool is_complete() const;
  std::exception_ptr run_next();
  void end_part(const std::exception_ptr& error);
  void give_up_message();
  void complete();
  void fulfil(c10::ivalue::Future& future) const;
  void fulfil_outcome(c10::ivalue::Future& future) const;

  std::shared_ptr<Group> group_;
  std::uint64_t sequence_number_;
  Operands operands_;
  c10::SmallVector<plait::Work, 1> parts_;
  Continuation next_;

  // Guarded by the base class's mutex until `settled_`, and constant from then on.
  int unfinished_ = 1;  ///< The parts, and the seal.
  bool settled_ = false;
  std::exception_ptr error_;
  c10d::WorkResult outcome_ = c10d::WorkResult::SUCCESS;

  // Made on request, since most calls are only waited for. Guarded by the mutex.
  FuturePtr future_;
  FuturePtr outcome_future_;
};

}  // namespace plait::pytorch
