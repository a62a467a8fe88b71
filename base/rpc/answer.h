#pragma once

// How a call ended. A failed call's Code says what is known of its outcome:
//   kUnavailable, kTimeout   nothing: the server may have carried it out, or may yet
//   kExhausted               it was not sent, for want of descriptors or memory in this process
//   any other                the server answered with that error; kFailed if no Code has its meaning

#include <optional>

#include "base/result.h"

namespace podloop::rpc {

// Numbered as on the wire.
enum class StatusCode {
  kOk,
  kCanceled,
  kUnknown,
  kInvalidArgument,
  kDeadlineExceeded,
  kNotFound,
  kAlreadyExists,
  kPermissionDenied,
  kResourceExhausted,
  kFailedPrecondition,
  kAborted,
  kOutOfRange,
  kUnimplemented,
  kInternal,
  kUnavailable,
  kDataLoss,
  kUnauthenticated,
};

// For an error that came with no status.
StatusCode NearestStatus(Code code);

struct Failure {
  StatusCode status;
  Error error;
};

// A result that also has gRPC's exact status, for protocols that tell more cases apart than Code does.
template <class T>
class [[nodiscard]] Answer : public Result<T> {
 public:
  using Result<T>::Result;
  Answer(Result<T> result) : Result<T>(std::move(result)) {}
  Answer(Failure failure) : Result<T>(std::move(failure.error)), status_(failure.status) {}

  StatusCode status() const { return *this ? StatusCode::kOk : status_.value_or(NearestStatus(this->error().code)); }
  Failure failure() const { return {status(), this->error()}; }

 private:
  std::optional<StatusCode> status_;
};

}  // namespace podloop::rpc
