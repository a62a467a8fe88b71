#include "agent/config/command_line.h"

#include "agent/config/load.h"
#include "test/support/catch.h"

namespace podloop::config {
namespace {

std::variant<Settings, int> Run(std::vector<const char*> words) {
  words.insert(words.begin(), "podloop");
  auto outcome = ReadCommandLine(static_cast<int>(words.size()), words.data());
  log::SetLevel(log::Level::kOff);
  return outcome;
}

TEST_CASE("flags are read as Go reads them") {
  const auto outcome = Run({"--node-labels=",
                            "--max-pods",
                            "5",
                            "--max_pods=6",
                            "--fail-swap-on=false",
                            "-v=4",
                            "--anonymous-auth",
                            "--oom-score-adj",
                            "-5",
                            "--hostname-override= Edge-1",
                            "--resolv-conf=",
                            "--node-labels=a=1,b=",
                            "--node-labels",
                            "a=2",
                            "--register-with-taints=k=v:NoExecute,j:NoSchedule",
                            "--eviction-hard=memory.available<1Ki",
                            "--node-ip=10.0.0.1,FD00:0::1",
                            "--cluster-dns=",
                            "--debug-address=localhost:8080",
                            "--local-pod-names",
                            "--root-dir",
                            "/a//b/"});
  REQUIRE(std::holds_alternative<Settings>(outcome));
  const auto& got = std::get<Settings>(outcome);
  CHECK(got.node.max_pods == 6);
  CHECK_FALSE(got.node.fail_swap_on);
  CHECK(got.log_level == log::Level::kDebug);
  CHECK(got.secure_server.anonymous);
  CHECK(got.node.oom_score_adj == -5);
  CHECK(got.node.name == "edge-1");
  CHECK(got.pod_defaults.resolv_conf.empty());
  CHECK(got.node.labels == StringMap{{"a", "2"}, {"b", ""}});
  CHECK(got.cluster.taints == std::vector<Taint>{{"k", "v", "NoExecute"}, {"j", "", "NoSchedule"}});
  CHECK(got.eviction.hard.at("memory.available").amount == 1024);
  CHECK(got.node.ips == std::vector<std::string>{"10.0.0.1", "fd00::1"});
  CHECK(got.server.debug_address == "127.0.0.1:8080");
  CHECK(got.sources.local_pod_names);
  CHECK(got.paths.root_dir == "/a/b");
  CHECK(std::get<Settings>(Run({"-v", "4", "--v=2"})).log_level == log::Level::kInfo);
}

TEST_CASE("a wrong flag ends the program with 1") {
  const char* word =
      GENERATE("--max-pod=1", "stray", "--max-pods", "--max-pods=x", "--fail-swap-on=maybe",
               "--debug-address=0.0.0.0:80", "--debug-address=:80", "--debug-address=127.0.0.1",
               "--node-ip=10.0.0.1,10.0.0.2", "--node-labels=node-role.kubernetes.io/x=", "--log-level=loud",
               "--cloud-provider=aws", "--reserved-memory=memory=1Gi", "--hostname-override=../x",
               "--service-cidr=10.96.0.0", "--service-cidr=10.96.0.1/16", "--service-cidr=10.96.0.0/30",
               "--service-cidr=fd00::/16", "--service-cidr=127.1.0.0/16");
  INFO(word);
  const auto outcome = Run({word});
  REQUIRE(std::holds_alternative<int>(outcome));
  CHECK(std::get<int>(outcome) == 1);
}

TEST_CASE("a cluster's node starts with --apps-dir, and says that it runs no apps") {
  const Loaded loaded = Load({{"--apps-dir", {"/apps"}}, {"--kubeconfig", {"/kubelet.conf"}}});
  REQUIRE(loaded.problems.size() == 1);
  CHECK_THAT(Describe(loaded.problems[0]), Contains("apps do not run on a cluster's node"));
  CHECK(std::holds_alternative<Settings>(Run({"--apps-dir=/apps", "--kubeconfig=/kubelet.conf"})));
}

}  // namespace
}  // namespace podloop::config
