#pragma once

#include <string>
#include <string_view>

#include "base/result.h"

namespace podloop::rpc {

// gRPC's status codes, by their numbers on the wire.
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

// How a call ended.
struct CallStatus {
  StatusCode code = StatusCode::kOk;
  std::string message{};
  bool ok() const { return code == StatusCode::kOk; }
};

// As Go's gRPC spells it.
std::string_view Name(StatusCode code);
// Never Code::kExhausted, which is this process's own trouble.
Code ToCode(StatusCode code);

// From the headers that end a call; one that is absent is empty. A server that is not gRPC's gives only the first.
CallStatus StatusFromHeaders(std::string_view http_status, std::string_view grpc_status, std::string_view grpc_message);

}  // namespace podloop::rpc
