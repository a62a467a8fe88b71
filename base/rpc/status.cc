#include "base/rpc/status.h"

#include <array>

#include "base/net/url.h"
#include "base/text.h"

namespace podloop::rpc {
namespace {

constexpr auto kStatusNames = std::to_array<std::string_view>(
    {"OK", "Canceled", "Unknown", "InvalidArgument", "DeadlineExceeded", "NotFound", "AlreadyExists",
     "PermissionDenied", "ResourceExhausted", "FailedPrecondition", "Aborted", "OutOfRange", "Unimplemented",
     "Internal", "Unavailable", "DataLoss", "Unauthenticated"});

StatusCode CodeOfHttpStatus(int status) {
  switch (status) {
    case 401: return StatusCode::kUnauthenticated;
    case 403: return StatusCode::kPermissionDenied;
    case 404: return StatusCode::kUnimplemented;
    case 429:
    case 502:
    case 503:
    case 504: return StatusCode::kUnavailable;
    default: return StatusCode::kUnknown;
  }
}

}  // namespace

std::string_view Name(StatusCode code) { return kStatusNames.at(static_cast<size_t>(code)); }

Code ToCode(StatusCode code) {
  switch (code) {
    case StatusCode::kInvalidArgument: return Code::kInvalid;
    case StatusCode::kDeadlineExceeded: return Code::kTimeout;
    case StatusCode::kNotFound: return Code::kNotFound;
    case StatusCode::kAlreadyExists: return Code::kAlreadyExists;
    case StatusCode::kPermissionDenied: return Code::kDenied;
    case StatusCode::kUnimplemented: return Code::kUnimplemented;
    case StatusCode::kUnavailable: return Code::kUnavailable;
    default: return Code::kFailed;
  }
}

CallStatus StatusFromHeaders(std::string_view http_status, std::string_view grpc_status,
                             std::string_view grpc_message) {
  if (grpc_status.empty()) {
    const int number = ParseNumber<int>(http_status).value_or(0);
    return {CodeOfHttpStatus(number), "the reply has HTTP status " + std::to_string(number) + " and no gRPC status"};
  }
  const std::optional<size_t> number = ParseNumber<size_t>(grpc_status);
  return {number && *number < kStatusNames.size() ? static_cast<StatusCode>(*number) : StatusCode::kUnknown,
          ValidUtf8(UnescapeUrlPart(grpc_message).value_or(std::string(grpc_message)))};
}

}  // namespace podloop::rpc
