#pragma once

// Between gRPC's statuses and podloop's errors.

#include <string>
#include <string_view>

#include "base/rpc/answer.h"

namespace grpc {
class Status;
}

namespace podloop::rpc {

// `status` is not OK.
Failure ToFailure(const grpc::Status& status);
grpc::Status ToGrpcStatus(const Answer<void>& answer);
// Such as "DeadlineExceeded".
std::string_view Name(StatusCode status);
// As Go's gRPC spells it: "rpc error: code = NotFound desc = unknown service".
std::string Describe(const Failure& failure);

// For a reply that is not the message that its method returns.
Failure UndecodableReply(std::string_view method);

}  // namespace podloop::rpc
