#include "agent/server/node_logs.h"

#include <sys/stat.h>

#include <filesystem>

#include "test/agent/server/rig.h"

namespace podloop {
namespace {

TEST_CASE_METHOD(Ports, "the node's logs are served, and nothing that lies outside them") {
  settings.paths.pod_logs_dir = folder / "elsewhere";
  const std::string big(200'000, 'x');
  folder.Write("log/app/today.log", "one\ntwo\n");
  folder.Write("log/app/<b>\"&.log", "odd");
  folder.Write("log/big", big);
  folder.Write("elsewhere/0.log", "a pod's");
  folder.Write("logger/secret", "secret");
  std::filesystem::create_symlink(folder / "log/app/today.log", folder / "log/inside");
  std::filesystem::create_symlink(folder / "elsewhere", folder / "log/pods");
  std::filesystem::create_symlink(folder / "logger", folder / "log/outside");
  REQUIRE(mkfifo((folder / "log/pipe").c_str(), 0600) == 0);
  const HttpServer node(loop, Loopback(), [&](HttpExchange& exchange) {
    return ServeNodeLogs(loop, settings, folder / "log", exchange);
  });
  const auto get = [&](const std::string& path, HttpHeaders headers = {}) {
    return Ask({.url = {false, "127.0.0.1", node.port()}}, {"GET", "/logs" + path, std::move(headers)});
  };
  CHECK(get("/inside") == "200 one\ntwo\n");
  CHECK(get("/pods/0.log") == "200 a pod's");
  CHECK(get("/big") == "200 " + big);
  CHECK(get("/app/today.log", {{"Range", "bytes=4-6"}}) == "206 two");
  CHECK(get("/app/today.log", {{"Range", "bytes=8-"}}).starts_with("416"));
  CHECK(get("/app") == "301 ");
  CHECK_THAT(get("/"), Contains(R"(<a href="app/">app/</a>)"));
  CHECK_THAT(get("/app/"), Contains(R"(<a href="%3Cb%3E%22%26.log">&#60;b&#62;&#34;&#38;.log</a>)"));
  CHECK(get("/app/%3Cb%3E%22%26.log") == "200 odd");
  for (const char* path : {"/absent", "/pipe", "/outside/", "/outside/secret", "/../logger/secret",
                           "/%2e%2e/logger/secret", "/..%2Flogger%2Fsecret", "/big%00"}) {
    INFO(path);
    CHECK(get(path).starts_with("404"));
  }
  CHECK_THAT(get("/?query=podloop"), StartsWith("405") && Contains("enableSystemLogQuery"));
  settings.secure_server.system_log_query = true;
  CHECK(get("/?query=/app/today.log") == "200 one\ntwo\n");
  CHECK(get("/?query=/../logger/secret").starts_with("404"));
  CHECK(get("/?query=a&boot=x").starts_with("400"));
  settings.secure_server.system_log_handler = false;
  CHECK(get("/inside").starts_with("405"));
}

}  // namespace
}  // namespace podloop
