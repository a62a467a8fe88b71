#pragma once

// A method is declared once, for its clients and its servers:
//   inline constexpr rpc::Method<HealthRequest, HealthReply> kCheck{"/grpc.health.v1.Health/Check"};

#include <functional>
#include <string>
#include <string_view>

namespace podloop::rpc {

// One request and one reply, both protobuf messages.
template <class Request, class Reply>
struct Method {
  std::string_view path;  // Must outlive every call, as a literal does.
};

// One request and any number of replies.
template <class Request, class Reply>
struct StreamingMethod {
  std::string_view path;
};

// Takes each reply of a stream.
template <class Reply>
using Sink = std::function<void(const Reply&)>;

// Stands for a message that has no field that we use.
struct Empty {
  static std::string SerializeAsString() { return {}; }
  static bool ParseFromString(const std::string& /*bytes*/) { return true; }
};

}  // namespace podloop::rpc
