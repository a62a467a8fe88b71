#pragma once

#include <fmt/core.h>

#include "base/rpc/client.h"
#include "base/rpc/server.h"
#include "test/support/catch.h"
#include "test/support/real_loop.h"
#include "test/support/temp_folder.h"

namespace podloop {

// A message that is its own encoding.
struct Text {
  static constexpr std::string_view kUndecodable = "!";
  std::string SerializeAsString() const { return value; }
  bool ParseFromString(const std::string& bytes) {
    value = bytes;
    return bytes != kUndecodable;
  }
  std::string value;
};

using TextMethod = rpc::Method<Text, Text>;
using TextStream = rpc::StreamingMethod<Text, Text>;

inline constexpr TextMethod kEcho{"/t.T/Echo"};
// Replies with as many bytes as the request's number.
inline constexpr TextMethod kSwell{"/t.T/Swell"};
// The request is a status code in two digits, then a message.
inline constexpr TextMethod kFail{"/t.T/Fail"};
inline constexpr TextMethod kHang{"/t.T/Hang"};
inline constexpr TextMethod kAbsent{"/t.T/Absent"};
// Sends each letter of the request. It hangs at a full stop, and sends an undecodable reply for a question mark.
inline constexpr TextStream kSpell{"/t.T/Spell"};

class TextServer {
 public:
  TextServer(UvLoop& loop, Result<Listener> listener)
      : loop_(loop), port_(listener->port), server_(loop, std::move(*listener), Methods()) {}

  int port() const { return port_; }
  // The calls that hang at this moment.
  long hanging() const { return token_.use_count() - 1; }

 private:
  using Reply = Task<rpc::Answer<Text>>;

  static Reply Echo(const Text& request) { co_return request; }
  static Reply Swell(const Text& request) { co_return Text{std::string(std::stoul(request.value), 'x')}; }
  static Reply Fail(const Text& request) {
    co_return rpc::Failure{static_cast<rpc::StatusCode>(std::stoi(request.value.substr(0, 2))),
                           {request.value.substr(2)}};
  }
  Reply Hang(const Text& request) {
    const std::shared_ptr<int> token = token_;
    co_await Sleep(loop_, 1h);
    co_return request;
  }
  Task<rpc::Answer<void>> Spell(const Text& request, rpc::Sink<Text> send) {
    for (const char letter : request.value) {
      if (letter == '.') std::ignore = co_await Hang(request);
      send({letter == '?' ? std::string(Text::kUndecodable) : std::string(1, letter)});
    }
    co_return Status();
  }

  rpc::Service Methods() {
    rpc::Service service;
    service.Add(kEcho, Echo);
    service.Add(kSwell, Swell);
    service.Add(kFail, Fail);
    service.Add(kHang, std::bind_front(&TextServer::Hang, this));
    service.Add(kSpell, std::bind_front(&TextServer::Spell, this));
    return service;
  }

  UvLoop& loop_;
  int port_;
  std::shared_ptr<int> token_ = std::make_shared<int>();
  rpc::Server server_;
};

inline Text Complaint(rpc::StatusCode status, std::string_view message) {
  return {fmt::format("{:02}{}", static_cast<int>(status), message)};
}

}  // namespace podloop
