#include <fmt/core.h>

#include "agent/stats/pod_state_format.h"
#include "runtime/host/volume_metrics.h"
#include "test/fakenode/fakes.h"
#include "test/fakenode/whole_page.h"
#include "test/support/catch.h"
#include "test/support/sim_loop.h"

namespace podloop {
namespace {

TEST_CASE("a pod's state goes by kube-state-metrics' names") {
  SimLoop loop;
  FakePods pods(loop);
  CHECK_THAT(WholePage(EncodePodStateMetrics(pods, "node")), Contains("# TYPE kube_pod_status_phase gauge\n"));

  const PodStatus status{
      .phase = Phase::kRunning,
      .conditions = {{.type = "Ready", .status = "False"}},
      .init_containers = {{.name = "init", .state = Terminated{.reason = "Completed"}}},
      .containers = {{.name = "app",
                      .state = Waiting{"CrashLoopBackOff", "what the container said"},
                      .last_state = Terminated{.exit_code = 137, .reason = "OOMKilled", .finished_at = WallTime(9s)},
                      .restart_count = 3}}};
  for (const char* name : {"web", "leaving", "unseen"}) pods.Add(ClusterPod(name));
  pods.views.at(PodUid("web")).status = pods.views.at(PodUid("leaving")).status = &status;
  pods.views.at(PodUid("leaving")).wanted = false;
  const std::string text = WholePage(EncodePodStateMetrics(pods, "node"));
  const std::pair<const char*, const char*> samples[] = {
      {"status_phase", R"(phase="Running"} 1)"},
      {"status_phase", R"(phase="Failed"} 0)"},
      {"status_ready", R"(condition="true"} 0)"},
      {"status_ready", R"(condition="false"} 1)"},
      {"container_status_ready", R"(container="app"} 0)"},
      {"container_status_restarts_total", R"(container="app"} 3)"},
      {"container_status_waiting_reason", R"(container="app",reason="CrashLoopBackOff"} 1)"},
      {"container_status_last_terminated_reason", R"(container="app",reason="OOMKilled"} 1)"},
      {"container_status_last_terminated_exitcode", R"(container="app"} 137)"},
      {"container_status_last_terminated_timestamp", R"(container="app"} 9)"},
      {"init_container_status_terminated_reason", R"(container="init",reason="Completed"} 1)"}};
  for (const auto& [name, rest] : samples) {
    CHECK_THAT(text,
               Contains(fmt::format("\nkube_pod_{}{{namespace=\"default\",pod=\"web\",uid=\"web\",{}\n", name, rest)));
  }
  CHECK_THAT(text, !Contains("leaving") && !Contains("unseen") && !Contains("what the container said"));

  // A pod may go between two pieces.
  const Pieces page = EncodePodStateMetrics(pods, "node");
  std::string first;
  REQUIRE(page(first));
  pods.views.clear();
  CHECK_THAT(WholePage(page), !Contains("web"));
}

TEST_CASE("volumes are counted from when they are wanted until they are torn down") {
  VolumeMetrics volumes;
  const auto text = [&] {
    MetricsWriter metrics;
    volumes.Write(metrics);
    return metrics.Take();
  };
  const PodUid uid("web");
  volumes.Want(uid, {"v", EmptyDirVolume()}, {});
  volumes.NoteSetUp(uid, "v", /*succeeded=*/false, 1s);
  CHECK_THAT(text(),
             Contains("desired_state_of_world\"} 1\n") && Contains("actual_state_of_world\"} 0\n") &&
                 Contains(R"(errors_total{operation_name="volume_mount",volume_plugin="kubernetes.io/empty-dir"} 1)"));
  for (int sync = 0; sync < 2; ++sync) volumes.NoteSetUp(uid, "v", /*succeeded=*/true, 7s);
  CHECK_THAT(text(), Contains(R"(_sum{migrated="false",operation_name="volume_mount",status="success",)"
                              "volume_plugin=\"kubernetes.io/empty-dir\"} 7\n"));
  volumes.NoteTearDown(uid, /*succeeded=*/false, 1s);
  CHECK_THAT(text(), Contains("desired_state_of_world\"} 0\n") && Contains("actual_state_of_world\"} 1\n"));
  volumes.NoteTearDown(uid, /*succeeded=*/true, 1s);
  CHECK_THAT(text(), !Contains("state_of_world"));
}

}  // namespace
}  // namespace podloop
