#include "base/rpc/status.h"

#include <fmt/core.h>
#include <grpcpp/support/status.h>

#include <algorithm>
#include <array>

#include "base/text.h"

namespace podloop::rpc {
namespace {

struct StatusFacts {
  std::string_view name;
  Code code;
};

// By gRPC's number. The library itself gives Canceled, Internal and ResourceExhausted for a stream that was reset or a
// reply that it could not take, so those prove no answer.
constexpr auto kStatuses = std::to_array<StatusFacts>({
    {"OK", Code::kUnavailable},
    {"Canceled", Code::kUnavailable},
    {"Unknown", Code::kFailed},
    {"InvalidArgument", Code::kInvalid},
    {"DeadlineExceeded", Code::kTimeout},
    {"NotFound", Code::kNotFound},
    {"AlreadyExists", Code::kAlreadyExists},
    {"PermissionDenied", Code::kDenied},
    {"ResourceExhausted", Code::kUnavailable},
    {"FailedPrecondition", Code::kFailed},
    {"Aborted", Code::kFailed},
    {"OutOfRange", Code::kFailed},
    {"Unimplemented", Code::kUnimplemented},
    {"Internal", Code::kUnavailable},
    {"Unavailable", Code::kUnavailable},
    {"DataLoss", Code::kFailed},
    {"Unauthenticated", Code::kFailed},
});

// Unknown is what Go's servers give for any plain error, and also what the library makes up for a call that ended with
// no status. Only the message tells them apart. test/rpc provokes each of these.
constexpr auto kLibraryMessages = std::to_array<std::string_view>(
    {"Stream removed", "No status received", "Received RST_STREAM", "Received http2 header with status"});

const StatusFacts& FactsOf(StatusCode status) { return kStatuses.at(static_cast<size_t>(status)); }

}  // namespace

StatusCode NearestStatus(Code code) {
  switch (code) {
    case Code::kNotFound: return StatusCode::kNotFound;
    case Code::kAlreadyExists: return StatusCode::kAlreadyExists;
    case Code::kInvalid: return StatusCode::kInvalidArgument;
    case Code::kDenied: return StatusCode::kPermissionDenied;
    case Code::kTimeout: return StatusCode::kDeadlineExceeded;
    case Code::kUnavailable: return StatusCode::kUnavailable;
    case Code::kUnimplemented: return StatusCode::kUnimplemented;
    case Code::kExhausted: return StatusCode::kResourceExhausted;
    default: return StatusCode::kUnknown;
  }
}

Failure ToFailure(const grpc::Status& status) {
  const auto number = static_cast<size_t>(status.error_code());
  const StatusCode exact = number < kStatuses.size() ? static_cast<StatusCode>(number) : StatusCode::kUnknown;
  std::string message = ValidUtf8(status.error_message());
  const bool made_up =
      (exact == StatusCode::kUnknown && message.empty()) ||
      std::ranges::any_of(kLibraryMessages, [&](std::string_view start) { return message.starts_with(start); });
  return {exact, {std::move(message), made_up ? Code::kUnavailable : FactsOf(exact).code}};
}

grpc::Status ToGrpcStatus(const Answer<void>& answer) {
  return answer ? grpc::Status() : grpc::Status(static_cast<grpc::StatusCode>(answer.status()), answer.error().message);
}

std::string_view Name(StatusCode status) { return FactsOf(status).name; }

std::string Describe(const Failure& failure) {
  return fmt::format("rpc error: code = {} desc = {}", Name(failure.status), failure.error.message);
}

Failure UndecodableReply(std::string_view method) {
  return {StatusCode::kInternal, {fmt::format("the reply to {} cannot be decoded", method), Code::kUnavailable}};
}

}  // namespace podloop::rpc
