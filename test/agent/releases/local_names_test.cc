#include "agent/releases/local_names.h"

#include "test/agent/releases/rig.h"
#include "test/support/catch.h"

namespace podloop {
namespace {

TEST_CASE("file pods learn the names of their namespace as addresses come and go") {
  SimLoop loop;
  StatusManager statuses(loop);
  std::map<std::string, std::string> hosts;
  const LocalNames names(loop, statuses, [&](const PodUid& uid, const std::vector<HostAlias>& aliases) {
    hosts[uid.value].clear();
    for (const HostAlias& alias : aliases) hosts[uid.value] += alias.hostnames.at(0) + "=" + alias.ip + " ";
  });
  const auto set = [&](const char* name, const char* ns, Source source, const char* ip, Phase phase = Phase::kRunning) {
    const Pod pod{.uid = PodUid(name), .ns = ns, .source = source, .manifest_name = name};
    statuses.SetPodStatus(std::make_shared<Pod>(pod), {.phase = phase, .pod_ips = {ip}});
    loop.RunFor(1s);
  };
  set("a", "default", Source::kFile, "1");
  set("b", "default", Source::kFile, "2");
  set("far", "other", Source::kFile, "3");
  set("api", "default", Source::kApi, "4");
  set("b", "default", Source::kFile, "5");
  CHECK(hosts == decltype(hosts){{"a", "a=1 b=5 "}, {"b", "a=1 b=5 "}, {"far", "far=3 "}});
  set("b", "default", Source::kFile, "5", Phase::kSucceeded);
  CHECK(hosts["a"] == "a=1 ");
  statuses.Remove(PodUid("a"));
  loop.RunFor(1s);
  CHECK(hosts["b"].empty());
}

}  // namespace
}  // namespace podloop
