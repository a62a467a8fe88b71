// The client against bytes that no gRPC server of ours would send.

#include <sys/socket.h>

#include <thread>

#include "test/base/rpc/text_service.h"

namespace podloop {
namespace {

enum FrameType : char { kData = 0, kHeaders = 1, kReset = 3, kSettings = 4, kGoAway = 7 };
constexpr char kEndStream = 1;
constexpr char kEndHeaders = 4;

std::string Word(char number) { return {0, 0, 0, number}; }

// An HTTP/2 frame of less than 128 bytes, for the first call or for the connection.
std::string Frame(FrameType type, char flags, const std::string& payload) {
  const char stream = type == kSettings || type == kGoAway ? 0 : 1;
  return std::string{0, 0, static_cast<char>(payload.size()), type, flags} + Word(stream) + payload;
}

std::string Field(const std::string& name, const std::string& value) {
  return std::string{0, static_cast<char>(name.size())} + name + static_cast<char>(value.size()) + value;
}

std::string Head(const std::string& status = "200") {
  return Frame(kHeaders, kEndHeaders, Field(":status", status) + Field("content-type", "application/grpc"));
}

std::string Trailers(const std::string& fields) { return Frame(kHeaders, kEndHeaders | kEndStream, fields); }

std::string Refusal() { return Head() + Trailers(Field("grpc-status", "2") + Field("grpc-message", "no")); }

// Takes one call, and leaves the answer to the test.
struct Scripted {
  void Begin(Duration timeout) {
    const std::string mark = "the request";
    tasks.Spawn(StoreOutcome(client.Call(kEcho, {mark}, timeout), answer, ended));
    peer.emplace(loop, UniqueFd(accept4(listener->fd.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)));
    while (received.find(mark) == std::string::npos) REQUIRE(*Await(loop, peer->Read(received)) > 0);
  }
  void Send(const std::string& bytes) { REQUIRE(static_cast<bool>(WriteAll(peer->fd(), bytes, "socket"))); }
  Error End() {
    REQUIRE(RunUntil(loop, [&] { return answer.has_value(); }));
    return answer->error();
  }

  UvLoop loop;
  TempFolder folder;
  Result<Listener> listener = ListenUnix(folder / "rpc.sock");
  rpc::Client client{loop, folder / "rpc.sock", "the server"};
  std::optional<Stream> peer;
  std::string received;
  Outcome<rpc::Answer<Text>> answer;
  Condition ended{loop};
  TaskGroup tasks;
};

}  // namespace

TEST_CASE_METHOD(Scripted, "the server is told the deadline, and its own error is a refusal") {
  Begin(30s);
  CHECK_THAT(received, Contains("grpc-timeout"));
  Send(Frame(kSettings, 0, "") + Refusal());
  CHECK((End() == Error{"no", Code::kFailed}));
}

TEST_CASE_METHOD(Scripted, "an error that comes after the deadline is a timeout") {
  Begin(500ms);
  std::this_thread::sleep_for(500ms);
  Send(Frame(kSettings, 0, "") + Refusal());
  CHECK(End().code == Code::kTimeout);
}

TEST_CASE_METHOD(Scripted, "a call that ends with no status of the server's has an unknown outcome") {
  const auto [why, bytes] = GENERATE(table<std::string, std::string>({
      {"a reset with no error", Frame(kReset, 0, Word(0))},
      {"a reset with no error after the head", Head() + Frame(kReset, 0, Word(0))},
      {"a protocol error", Frame(kReset, 0, Word(1))},
      {"a refused stream", Frame(kReset, 0, Word(7))},
      {"a cancel", Head() + Frame(kReset, 0, Word(8))},
      {"a call for calm", Frame(kReset, 0, Word(11))},
      {"inadequate security", Frame(kReset, 0, Word(12))},
      {"no trailers", Head() + Frame(kData, kEndStream, "")},
      {"half a message", Head() + Frame(kData, kEndStream, '\0' + Word(9) + "x")},
      {"a message with a bad prefix", Head() + Frame(kData, kEndStream, '\7' + Word(1) + "x")},
      {"trailers with no status", Head() + Trailers(Field("other", "x"))},
      {"a status that is no number", Head() + Trailers(Field("grpc-status", "x"))},
      {"a proxy's error", Head("500") + Frame(kData, kEndStream, "")},
      {"a proxy's refusal", Trailers(Field(":status", "403"))},
      {"a server that leaves", Frame(kGoAway, 0, Word(0) + Word(0))},
      {"a header that cannot be decoded", Frame(kHeaders, kEndHeaders, "\xff\x7f")},
  }));
  Begin(30s);
  Send(Frame(kSettings, 0, "") + bytes);
  const Error error = End();
  INFO(why << ": " << error.message);
  CHECK(error.code == Code::kUnavailable);
}

TEST_CASE_METHOD(Scripted, "so has a call to a server that hangs up or speaks no gRPC") {
  const std::string bytes = GENERATE(as<std::string>(), "", Frame(kSettings, 0, "") + Head(),
                                     "HTTP/1.1 400 Bad Request\r\n\r\n", "SSH-2.0-OpenSSH_9.2\r\n");
  Begin(30s);
  Send(bytes);
  peer.reset();
  CHECK(End().code == Code::kUnavailable);
}

}  // namespace podloop
