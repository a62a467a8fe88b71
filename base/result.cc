#include "base/result.h"

#include <fmt/core.h>

#include <cerrno>
#include <system_error>

namespace podloop {
namespace {

Code CodeOfErrno(int number) {
  switch (number) {
    case ENOENT: return Code::kNotFound;
    case EEXIST:
    case EADDRINUSE: return Code::kAlreadyExists;
    case EACCES:
    case EPERM: return Code::kDenied;
    case ETIMEDOUT: return Code::kTimeout;
    case ECONNREFUSED:
    case ECONNRESET:
    case EHOSTUNREACH:
    case ENETUNREACH: return Code::kUnavailable;
    case EMFILE:
    case ENFILE:
    case ENOMEM:
    case ENOBUFS:
    case ENOSPC:
    case EADDRNOTAVAIL: return Code::kExhausted;
    case ENOSYS: return Code::kUnimplemented;
    default: return Code::kFailed;
  }
}

}  // namespace

Error Reworded(Error error, std::string message) {
  error.message = std::move(message);
  return error;
}

Error SystemError(std::string_view what, int number) {
  return {fmt::format("{}: {}", what, std::generic_category().message(number)),
          CodeOfErrno(number),
          {},
          static_cast<int16_t>(number)};
}

}  // namespace podloop
