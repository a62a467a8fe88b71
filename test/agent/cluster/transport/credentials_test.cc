#include "agent/cluster/transport/credentials.h"

#include "test/support/catch.h"
#include "test/support/real_loop.h"

namespace podloop {
namespace {

Result<ApiCredentials> WithPlugin(std::string script, Kubeconfig config = {}) {
  UvLoop loop;
  config.plugin = {.command = {"sh", "-c", std::move(script)}, .environment = {"WORD=hunter2"}};
  return Await(loop, ReadCredentials(loop, std::move(config), ""));
}

TEST_CASE("a credential plugin gives a token and its expiry") {
  const Result<ApiCredentials> got =
      WithPlugin(R"(printf '{"status": {"token": "%s", "expirationTimestamp": "2030-01-01T00:00:00Z"}}' $WORD)");
  REQUIRE(got);
  CHECK(got->authorization == "Bearer hunter2");
  CHECK(got->expires_at == ParseTime("2030-01-01T00:00:00Z"));
}

TEST_CASE("a credential plugin's failure names it and quotes none of its output") {
  CHECK(WithPlugin("echo $WORD; exit 3").error().message == "credential plugin sh: it exited with status 3");
  CHECK(WithPlugin("echo $WORD").error().message == "credential plugin sh: it printed no ExecCredential with a status");
}

TEST_CASE("a kubeconfig's own token takes the place of its plugin") {
  const Result<ApiCredentials> got = WithPlugin("exit 1", {.token = {.data = "own"}});
  REQUIRE(got);
  CHECK(got->authorization == "Bearer own");
}

}  // namespace
}  // namespace podloop
