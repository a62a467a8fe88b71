#include <sys/resource.h>

#include <filesystem>
#include <fstream>
#include <thread>

#include "base/files.h"
#include "base/rpc/call_once.h"
#include "test/base/rpc/text_service.h"

namespace podloop {
namespace {

using rpc::StatusCode;

struct Local {
  Local() { Start(); }
  void Start() {
    server.reset();
    server.emplace(loop, ListenUnix(path));
  }
  rpc::Answer<Text> Call(TextMethod method, const Text& request, Duration timeout = 30s) {
    return Await(loop, client->Call(method, request, timeout));
  }
  std::string Echo(std::string text) {
    const auto reply = Call(kEcho, {std::move(text)});
    return reply ? reply->value : "failed: " + reply.error().message;
  }
  Task<rpc::Answer<void>> Spell(std::string letters) {
    return client->Watch(kSpell, {std::move(letters)}, [this](const Text& letter) { heard += letter.value + " "; });
  }
  template <class T>
  void Begin(Task<T> task, Outcome<T>& outcome) {
    tasks.Spawn(StoreOutcome(std::move(task), outcome, ended));
  }
  void BeginHanging() {
    Begin(client->Call(kHang, {}, 1h), hung_call);
    Begin(Spell("a."), hung_stream);
    REQUIRE(RunUntil(loop, [&] { return server->hanging() == 2 && heard == "a "; }));
  }

  UvLoop loop;
  TempFolder folder;
  std::string path = folder / "rpc.sock";
  std::optional<TextServer> server;
  std::optional<rpc::Client> client{std::in_place, loop, path, "the server"};
  std::string heard;
  Outcome<rpc::Answer<Text>> hung_call;
  Outcome<rpc::Answer<void>> hung_stream;
  Condition ended{loop};
  TaskGroup tasks;
};

struct Remote {
  StreamPtr Connect(int port) { return std::move(*Await(loop, ConnectTcp(loop, "127.0.0.1", port))); }
  rpc::Answer<Text> Once(StreamPtr stream, TextMethod method, const Text& request, Duration timeout = 30s) {
    return Await(loop, rpc::CallOnce(loop, {std::move(stream), "here", "test"}, method, request, timeout));
  }
  rpc::Answer<Text> Once(TextMethod method, const Text& request, Duration timeout = 30s) {
    return Once(Connect(server.port()), method, request, timeout);
  }

  UvLoop loop;
  TextServer server{loop, ListenTcp("127.0.0.1", 0)};
};

size_t OpenDescriptors() { return ListFolder("/proc/self/fd")->size(); }

// Changes whenever a thread that does gRPC's I/O has run.
std::string SwitchesOfIoThreads() {
  std::string switches;
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
    std::ifstream status(thread.path() / "status");
    std::string line;
    if (!std::getline(status, line) || line != "Name:\trpc") continue;
    while (std::getline(status, line)) {
      if (line.starts_with("voluntary_ctxt_switches")) switches += line;
    }
  }
  return switches;
}

}  // namespace

TEST_CASE_METHOD(Local, "a call carries any bytes, and an error any message") {
  const std::string large(5 << 20, '\xff');
  CHECK(Echo("").empty());
  CHECK((Echo(large) == large));
  const auto heard_as = [&](std::string_view message) {
    return Call(kFail, Complaint(StatusCode::kNotFound, message)).error().message;
  };
  const std::string long_complaint(20'000, 'x');
  CHECK((heard_as(long_complaint) == long_complaint));
  CHECK(heard_as("bad \xff byte") == "bad \uFFFD byte");
  CHECK(heard_as("100% gone:") == "100% gone:");
  CHECK(Call(kAbsent, {}).Is(Code::kUnimplemented));
  CHECK(Call(kEcho, {std::string(Text::kUndecodable)}).Is(Code::kInvalid));
}

TEST_CASE_METHOD(Local, "each status arrives exactly, and only one that no library makes up reads as a refusal") {
  using enum StatusCode;
  const std::pair<StatusCode, Code> rows[] = {
      {kCanceled, Code::kUnavailable},      {kUnknown, Code::kFailed},
      {kInvalidArgument, Code::kInvalid},   {kDeadlineExceeded, Code::kTimeout},
      {kNotFound, Code::kNotFound},         {kAlreadyExists, Code::kAlreadyExists},
      {kPermissionDenied, Code::kDenied},   {kResourceExhausted, Code::kUnavailable},
      {kFailedPrecondition, Code::kFailed}, {kAborted, Code::kFailed},
      {kOutOfRange, Code::kFailed},         {kUnimplemented, Code::kUnimplemented},
      {kInternal, Code::kUnavailable},      {kUnavailable, Code::kUnavailable},
      {kDataLoss, Code::kFailed},           {kUnauthenticated, Code::kFailed},
  };
  for (const auto& [status, code] : rows) {
    const auto answer = Call(kFail, Complaint(status, "why"));
    CHECK(answer.status() == status);
    CHECK(answer.error().code == code);
  }
  CHECK(Call(kEcho, {}).status() == kOk);
}

TEST_CASE_METHOD(Local, "a reply that is missing, undecodable or too large fails its own call, and no other") {
  BeginHanging();
  const Error none{"the server sent no reply message", Code::kUnavailable};
  CHECK((Call({kSpell.path}, {}).error() == none));
  CHECK(Call({kSpell.path}, {"?"}).Is(Code::kUnavailable));
  const auto large = Call(kSwell, {std::to_string(17 << 20)});
  CHECK(large.Is(Code::kUnavailable));
  CHECK_THAT(large.error().message, Contains("larger"));
  CHECK(Echo("still here") == "still here");
  CHECK_FALSE((hung_call || hung_stream));
}

TEST_CASE_METHOD(Local, "many calls at once each get their own reply, beside ones that hang") {
  BeginHanging();
  std::vector<Outcome<rpc::Answer<Text>>> replies(300);
  for (size_t i = 0; i < replies.size(); ++i) Begin(client->Call(kEcho, {std::to_string(i)}, 30s), replies[i]);
  REQUIRE(RunUntil(loop, [&] { return tasks.size() == 2; }));
  for (size_t i = 0; i < replies.size(); ++i) REQUIRE((*replies[i])->value == std::to_string(i));
  CHECK_FALSE((hung_call || hung_stream));
}

TEST_CASE_METHOD(Local, "a stream delivers its messages in order, then its status") {
  CHECK(Await(loop, Spell("abc")).status() == StatusCode::kOk);
  CHECK(Await(loop, Spell("d?e.")).Is(Code::kUnavailable));
  CHECK(heard == "a b c d ");
  CHECK(Await(loop, client->Watch(TextStream{kAbsent.path}, {}, [](const Text&) {})).Is(Code::kUnimplemented));
  CHECK(RunUntil(loop, [&] { return server->hanging() == 0; }));
}

TEST_CASE_METHOD(Local, "a call ends at its deadline on both sides") {
  const auto late = Call(kHang, {}, 100ms);
  CHECK((late.error() == Error{"the server did not answer Hang within 100ms", Code::kTimeout}));
  CHECK(late.status() == StatusCode::kDeadlineExceeded);
  CHECK(RunUntil(loop, [&] { return server->hanging() == 0; }));
}

TEST_CASE_METHOD(Local, "cancelling a call or a stream reaches the server, even if the client goes too") {
  BeginHanging();
  tasks.Cancel();
  if (GENERATE(false, true)) client.emplace(loop, path, "the server");
  CHECK(RunUntil(loop, [&] { return server->hanging() == 0; }));
  CHECK(Echo("still here") == "still here");
  CHECK_FALSE((hung_call || hung_stream));
}

TEST_CASE("the client, the server and the loop may be destroyed at any point of a call") {
  const bool server_first = GENERATE(false, true);
  for (int turns = 0; turns < 40; ++turns) {
    Local local;
    local.Begin(local.client->Call(kEcho, {"x"}, 30s), local.hung_call);
    local.Begin(local.Spell("abc"), local.hung_stream);
    Timer pause(local.loop, [&] { local.loop.Stop(); });
    pause.Start(turns * 100us);
    local.loop.Run();
    if (server_first) {
      local.server.reset();
      REQUIRE(RunUntil(local.loop, [&] { return local.tasks.empty(); }));
    }
    const auto& reply = local.hung_call;
    CHECK((!reply || reply->Is(Code::kUnavailable) || (*reply)->value == "x"));
  }
}

TEST_CASE_METHOD(Local, "the first call after a restart succeeds, and calls in the gap are unavailable") {
  BeginHanging();
  server.reset();
  REQUIRE(RunUntil(loop, [&] { return tasks.empty(); }));
  CHECK(hung_call->Is(Code::kUnavailable));
  CHECK(hung_stream->Is(Code::kUnavailable));
  for (int call = 0; call < 20; ++call) {
    const auto in_the_gap = Call(kEcho, {});
    CHECK(in_the_gap.Is(Code::kUnavailable));
    CHECK_THAT(in_the_gap.error().message, Contains(path));
  }

  for (int restart = 0; restart < 3; ++restart) {
    Start();
    CHECK(Echo("back") == "back");
  }
}

TEST_CASE_METHOD(Local, "nothing polls while calls only wait") {
  BeginHanging();
  REQUIRE_FALSE(SwitchesOfIoThreads().empty());
  const auto is_quiet = [] {
    const std::string before = SwitchesOfIoThreads();
    std::this_thread::sleep_for(1500ms);
    return SwitchesOfIoThreads() == before;
  };
  CHECK(RunUntil(loop, is_quiet));
}

TEST_CASE_METHOD(Remote, "a call on its own connection tells its failures apart") {
  CHECK(Once(kEcho, {"hello"})->value == "hello");
  CHECK(Once(kAbsent, {}).Is(Code::kUnimplemented));
  CHECK(Once(kFail, Complaint(StatusCode::kNotFound, "who")).error().message ==
        "rpc error: code = NotFound desc = who");
  CHECK_THAT(Once(kSwell, {std::to_string(100 << 10)}).error().message, Contains("larger"));
  CHECK_THAT(Once(kSwell, {std::to_string(15 << 20)}).error().message, Contains("reply is larger"));
  CHECK(Once(kHang, {}, 300ms).Is(Code::kTimeout));
  const Result<Listener> silent = ListenTcp("127.0.0.1", 0);
  CHECK(Once(Connect(silent->port), kEcho, {}, 100ms).Is(Code::kTimeout));
}

TEST_CASE_METHOD(Remote,
                 "calls on their own connections leave no descriptor behind, and running out is our own trouble") {
  REQUIRE(Once(kEcho, {"x"})->value == "x");
  const size_t before = OpenDescriptors();
  for (int call = 0; call < 50; ++call) std::ignore = Once(call % 2 == 0 ? kEcho : kHang, {}, 5ms);
  CHECK(RunUntil(loop, [&] { return OpenDescriptors() <= before; }));

  StreamPtr stream = Connect(server.port());
  rlimit usual{};
  REQUIRE(getrlimit(RLIMIT_NOFILE, &usual) == 0);
  const rlimit none{3, usual.rlim_max};
  REQUIRE(setrlimit(RLIMIT_NOFILE, &none) == 0);
  const auto starved = Once(std::move(stream), kEcho, {"x"});
  REQUIRE(setrlimit(RLIMIT_NOFILE, &usual) == 0);
  CHECK(starved.Is(Code::kExhausted));
}

}  // namespace podloop
