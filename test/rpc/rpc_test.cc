#include <netinet/in.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <catch2/catch.hpp>

#include "base/files.h"
#include "base/rpc/client.h"
#include "base/rpc/connection.h"
#include "runtime/cri/cri_client.h"
#include "test/fakecri/fake_runtime.h"
#include "test/fakecri/server/cri_service.h"
#include "test/support/real_loop.h"
#include "test/support/temp_folder.h"

namespace podloop {
namespace {

using Catch::Contains;

class TestServer {
 public:
  TestServer(UvLoop& loop, const std::string& address) : loop_(loop) {
    auto server = RpcServer::Listen(loop, address, std::bind_front(&TestServer::Handle, this));
    REQUIRE(static_cast<bool>(server));
    server_ = std::move(*server);
  }
  int port() const { return server_->port(); }
  // The calls that hang at this moment.
  long hanging() const { return token_.use_count() - 1; }

 private:
  Task<Status> Handle(std::string method, std::string request, RpcServer::Send send) {
    if (method == "/t.T/Echo" || method == "/t.T/Swell") {
      send(method == "/t.T/Echo" ? request : std::string(17 << 20, 'x'));
      co_return Status();
    }
    if (method == "/t.T/Spell" || method == "/t.T/Hang") {
      for (const char letter : request) send(std::string(1, letter));
      const std::shared_ptr<int> token = token_;
      if (method == "/t.T/Hang") co_await Sleep(loop_, 1h);
      co_return Status();
    }
    co_return Error{request, method == "/t.T/Miss" ? Code::kNotFound : Code::kUnimplemented};
  }

  UvLoop& loop_;
  std::shared_ptr<int> token_ = std::make_shared<int>();
  std::optional<RpcServer> server_;
};

struct Local {
  Local() { Start(); }
  void Start() { server.emplace(loop, "unix:" + path); }
  std::string Echo(std::string text) {
    const auto reply = Await(loop, client->Call("/t.T/Echo", std::move(text)));
    return reply ? *reply : "failed: " + reply.error().message;
  }
  template <class T>
  void Begin(Task<T> task, Outcome<T>& outcome) {
    tasks.Spawn(StoreOutcome(std::move(task), outcome, ended));
  }

  UvLoop loop;
  TempFolder folder;
  std::string path = folder / "rpc.sock";
  std::optional<TestServer> server;
  std::optional<rpc::Client> client{std::in_place, loop, path};
  Condition ended{loop};
  TaskGroup tasks;
};

// Listens on loopback and accepts nothing, which still lets the first connections complete.
struct SilentListener {
  SilentListener() {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(address);
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    REQUIRE(
        (bind(fd.get(), generic, size) == 0 && listen(fd.get(), 0) == 0 && getsockname(fd.get(), generic, &size) == 0));
    port = ntohs(address.sin_port);
  }
  UniqueFd fd{socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  int port = 0;
};

Result<std::string> Once(UvLoop& loop, int port, const std::string& method, std::string request,
                         Duration timeout = 30s) {
  return Await(loop, rpc::CallOnce(loop, {"127.0.0.1", port, "test"}, "/t.T/" + method, std::move(request), timeout));
}

size_t OpenDescriptors() { return ListFolder("/proc/self/fd")->size(); }

}  // namespace

TEST_CASE_METHOD(Local, "a call carries any bytes, and an error its code and message") {
  const std::string large(5 << 20, '\xff');
  CHECK(Echo("").empty());
  CHECK((Echo(large) == large));
  const std::string complaint = "no such thing: " + std::string(20'000, 'x');
  CHECK((Await(loop, client->Call("/t.T/Miss", complaint)).error() == Error{complaint, Code::kNotFound}));
  CHECK(Await(loop, client->Call("/t.T/Miss", "bad \xff byte")).error().message == "bad \uFFFD byte");
  CHECK(Await(loop, client->Call("/t.T/Miss", " 100% gone: ")).error().message == " 100% gone: ");
  CHECK(Await(loop, client->Call("/t.T/Other", "")).Is(Code::kUnimplemented));
}

TEST_CASE_METHOD(Local, "a reply that is missing or too large fails its own call, and no other") {
  Outcome<Result<std::string>> hung;
  Begin(client->Call("/t.T/Hang", ""), hung);
  CHECK(Await(loop, client->Call("/t.T/Spell", "")).error().message == "the server sent no reply message");
  CHECK_THAT(Await(loop, client->Call("/t.T/Swell", "")).error().message, Contains("reply is larger"));
  CHECK(Echo("still here") == "still here");
  CHECK_FALSE(hung.has_value());
}

TEST_CASE_METHOD(Local, "many calls at once each get their own reply, beside one that hangs") {
  Outcome<Result<std::string>> hung;
  Begin(client->Call("/t.T/Hang", ""), hung);
  std::vector<Outcome<Result<std::string>>> replies(300);
  for (size_t i = 0; i < replies.size(); ++i) Begin(client->Call("/t.T/Echo", std::to_string(i)), replies[i]);
  REQUIRE(RunUntil(loop, [&] { return tasks.size() == 1; }));
  for (size_t i = 0; i < replies.size(); ++i) REQUIRE(**replies[i] == std::to_string(i));
  CHECK_FALSE(hung.has_value());
}

TEST_CASE_METHOD(Local, "a stream delivers its messages in order, then its status") {
  std::string heard;
  const auto listen = [&](const std::string& letter) { heard += letter + "."; };
  CHECK(static_cast<bool>(Await(loop, client->Stream("/t.T/Spell", "abc", listen))));
  CHECK(heard == "a.b.c.");
  CHECK(Await(loop, client->Stream("/t.T/Other", "", listen)).Is(Code::kUnimplemented));
}

TEST_CASE_METHOD(Local, "cancelling a call or a stream reaches the server, even if the client goes too") {
  Outcome<Result<std::string>> reply;
  Outcome<Status> end;
  std::string heard;
  Begin(client->Call("/t.T/Hang", ""), reply);
  Begin(client->Stream("/t.T/Hang", "a", [&](const std::string& letter) { heard += letter; }), end);
  REQUIRE(RunUntil(loop, [&] { return server->hanging() == 2 && heard == "a"; }));
  tasks.Cancel();
  if (GENERATE(false, true)) client.emplace(loop, path);
  CHECK(RunUntil(loop, [&] { return server->hanging() == 0; }));
  CHECK(Echo("still here") == "still here");
  CHECK_FALSE((reply || end));
}

TEST_CASE("the loop may be destroyed at any point of a call") {
  for (int turns = 0; turns < 40; ++turns) {
    Outcome<Result<std::string>> reply;
    Outcome<Status> end;
    Local local;
    local.Begin(local.client->Call("/t.T/Echo", "x"), reply);
    local.Begin(local.client->Stream("/t.T/Spell", "abc", [](const std::string&) {}), end);
    Timer pause(local.loop, [&] { local.loop.Stop(); });
    pause.Start(turns * 100us);
    local.loop.Run();
    CHECK((!reply || **reply == "x"));
  }
}

TEST_CASE_METHOD(Local, "the first call after a restart succeeds, and calls in the gap are unavailable") {
  Outcome<Result<std::string>> reply;
  Outcome<Status> end;
  Begin(client->Call("/t.T/Hang", ""), reply);
  Begin(client->Stream("/t.T/Hang", "", [](const std::string&) {}), end);
  REQUIRE(RunUntil(loop, [&] { return server->hanging() == 2; }));
  server.reset();
  REQUIRE(RunUntil(loop, [&] { return tasks.empty(); }));
  CHECK(reply->Is(Code::kUnavailable));
  CHECK(end->Is(Code::kUnavailable));
  const auto in_the_gap = Await(loop, client->Call("/t.T/Echo", ""));
  CHECK(in_the_gap.Is(Code::kUnavailable));
  CHECK_THAT(in_the_gap.error().message, Contains(path));

  for (int restart = 0; restart < 3; ++restart) {
    Start();
    CHECK(Echo("back") == "back");
  }
}

TEST_CASE("a call on its own connection tells its failures apart") {
  UvLoop loop;
  const TestServer server(loop, "127.0.0.1:0");
  CHECK(*Once(loop, server.port(), "Echo", "hello") == "hello");
  CHECK(Once(loop, server.port(), "Other", "").Is(Code::kUnimplemented));
  CHECK((Once(loop, server.port(), "Miss", "who").error() == Error{"rpc error: code = NotFound desc = who"}));
  CHECK(Once(loop, server.port(), "Echo", std::string(100 << 10, 'x')).Is(Code::kFailed));
  CHECK_THAT(Once(loop, server.port(), "Echo", std::string(15 << 20, 'x')).error().message,
             Contains("reply is larger"));
  CHECK(Once(loop, server.port(), "Hang", "", 300ms).Is(Code::kTimeout));

  std::optional<SilentListener> silent(std::in_place);
  const int port = silent->port;
  CHECK(Once(loop, port, "Echo", "", 100ms).Is(Code::kTimeout));
  // Its backlog is now full, so it ignores the handshake.
  CHECK(Once(loop, port, "Echo", "", 100ms).Is(Code::kUnavailable));
  silent.reset();
  const auto refused = Once(loop, port, "Echo", "");
  CHECK(refused.Is(Code::kUnavailable));
  CHECK_THAT(refused.error().message, Contains("refused"));
}

TEST_CASE("a server that does not speak gRPC fails the call") {
  const std::string answer = GENERATE("", "HTTP/1.1 400 Bad Request\r\n\r\n", "SSH-2.0-OpenSSH_9.2\r\n");
  UvLoop loop;
  int ends[2];
  REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
  const UniqueFd server(ends[1]);
  rpc::Connection connection(loop, std::make_unique<Stream>(loop, UniqueFd(ends[0])), {"here", "test", 100});
  REQUIRE(static_cast<bool>(WriteAll(server.get(), answer, "socket")));
  if (answer.empty()) shutdown(server.get(), SHUT_WR);
  CHECK_FALSE(Await(loop, connection.Call("/t.T/Echo", "", [](const std::string&) {})).ok());
  CHECK_FALSE(connection.TakesCalls());
}

TEST_CASE("calls on their own connections leave no descriptor behind, and running out is our own trouble") {
  UvLoop loop;
  const TestServer server(loop, "127.0.0.1:0");
  REQUIRE(*Once(loop, server.port(), "Echo", "x") == "x");
  const size_t before = OpenDescriptors();
  for (int call = 0; call < 50; ++call)
    std::ignore = Once(loop, server.port(), call % 2 == 0 ? "Echo" : "Hang", "", 5ms);
  CHECK(RunUntil(loop, [&] { return OpenDescriptors() <= before; }));

  rlimit usual{};
  REQUIRE(getrlimit(RLIMIT_NOFILE, &usual) == 0);
  const rlimit none{3, usual.rlim_max};
  REQUIRE(setrlimit(RLIMIT_NOFILE, &none) == 0);
  const auto starved = Once(loop, server.port(), "Echo", "x");
  REQUIRE(setrlimit(RLIMIT_NOFILE, &usual) == 0);
  CHECK(starved.Is(Code::kExhausted));
}

TEST_CASE("CRI events arrive, images can have a socket of their own, and text need not be UTF-8") {
  UvLoop loop;
  const TempFolder folder;
  FakeRuntime containers(loop);
  FakeRuntime images(loop);
  containers.has_events = true;
  images.AddImage("app:1");
  const auto first = RpcServer::Listen(loop, "unix:" + folder / "a", CriService(containers));
  const auto second = RpcServer::Listen(loop, "unix:" + folder / "b", CriService(images));
  CriClient client(loop, {.endpoint = "unix://" + folder / "a", .image_endpoint = folder / "b"});
  CHECK(Await(loop, client.ImageStatus("app:1"))->tags.at(0) == "docker.io/library/app:1");

  std::vector<PodUid> heard;
  Outcome<Status> end;
  Condition ended(loop);
  TaskGroup tasks;
  tasks.Spawn(
      StoreOutcome(client.WatchEvents([&](PodUid pod, const ContainerId&) { heard.push_back(pod); }), end, ended));
  REQUIRE(RunUntil(loop, [&] { return containers.calls(Operation::kWatchEvents) == 1; }));
  const StringMap labels = {{"odd", "\xc3\x28"}};
  const auto id = Await(loop, client.RunSandbox({.metadata = {"web", "shop", PodUid("u1")}, .labels = labels}));
  CHECK(Await(loop, client.SandboxStatus(*id, false))->labels == labels);
  CHECK(RunUntil(loop, [&] { return heard == std::vector{PodUid("u1")}; }));
  containers.SetUp(false);
  CHECK(RunUntil(loop, [&] { return end && end->Is(Code::kUnavailable); }));
}

TEST_CASE("the pid is read from the top level of a runtime's verbose JSON only") {
  const auto [info, pid] = GENERATE(table<std::string, int>({
      {R"({"sandboxID":"a","pid":42,"removing":false})", 42},
      {R"({"config":{"pid":1,"x":[{"pid":2}]}, "pid" : 43 })", 43},
      {R"({"note":"\"pid\":7 } \\","kind":"pid","pid":44})", 44},
      {R"({"spec":{"pid":1}})", 0},
      {R"({"pid":"many"})", 0},
      {R"({"pid)", 0},
      {"", 0},
  }));
  UvLoop loop;
  const TempFolder folder;
  FakeRuntime fake(loop);
  fake.verbose_info = [text = info](const std::string&) { return text; };
  const auto server = RpcServer::Listen(loop, "unix:" + folder / "a", CriService(fake));
  CriClient client(loop, {.endpoint = folder / "a"});
  CHECK(Await(loop, client.SandboxStatus(*Await(loop, fake.RunSandbox({})), true))->pid == pid);
}

}  // namespace podloop
