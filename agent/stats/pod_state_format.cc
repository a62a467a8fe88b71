#include "agent/stats/pod_state_format.h"

#include <fmt/core.h>

#include "base/metrics.h"
#include "base/text.h"

namespace podloop {
namespace {

// Writes the samples of one pod, or of one of its containers.
struct StateSamples {
  template <class Number>
  void Add(Number value, std::string_view label = "", std::string_view text = "") const {
    const std::pair<std::string_view, std::string_view> ns{"namespace", pod.ns}, name{"pod", pod.name},
        uid{"uid", pod.uid.value};
    if (container == nullptr && label.empty()) return metrics.Add(value, {ns, name, uid});
    if (container == nullptr) return metrics.Add(value, {ns, name, uid, {label, text}});
    if (label.empty()) return metrics.Add(value, {ns, name, uid, {"container", container->name}});
    metrics.Add(value, {ns, name, uid, {"container", container->name}, {label, text}});
  }
  void AddTime(WallTime time) const {
    if (time != WallTime()) Add(time.time_since_epoch() / 1s);
  }

  MetricsWriter& metrics;
  std::string_view node;
  const Pod& pod;
  const PodStatus& status;
  const ContainerStatus* container = nullptr;
};

void AddPodInfo(const StateSamples& out) {
  const auto first = [](const std::vector<std::string>& addresses) { return addresses.empty() ? "" : addresses[0]; };
  out.metrics.Add(1, {{"namespace", out.pod.ns},
                      {"pod", out.pod.name},
                      {"uid", out.pod.uid.value},
                      {"node", out.node},
                      {"host_ip", first(out.status.host_ips)},
                      {"pod_ip", first(out.status.pod_ips)},
                      {"host_network", out.pod.spec.host_network ? "true" : "false"}});
}

void AddPodStart(const StateSamples& out) { out.AddTime(out.status.start_time); }

void AddPhase(const StateSamples& out) {
  for (const std::string_view phase : {"Pending", "Running", "Succeeded", "Failed", "Unknown"}) {
    out.Add(Name(out.status.phase) == phase, "phase", phase);
  }
}

void AddPodReadiness(const StateSamples& out) {
  const PodCondition* ready = out.status.FindCondition("Ready");
  const std::string held = ready != nullptr ? Lower(ready->status) : "unknown";
  for (const std::string_view condition : {"true", "false", "unknown"})
    out.Add(held == condition, "condition", condition);
}

void AddPodReason(const StateSamples& out) {
  if (!out.status.reason.empty()) out.Add(1, "reason", out.status.reason);
}

void AddReadiness(const StateSamples& out) { out.Add(out.container->ready); }
void AddRestarts(const StateSamples& out) { out.Add(out.container->restart_count); }

template <class State>
void AddIsIn(const StateSamples& out) {
  out.Add(std::holds_alternative<State>(out.container->state));
}

template <class State>
void AddReasonOf(const StateSamples& out) {
  const State* state = std::get_if<State>(&out.container->state);
  if (state != nullptr && !state->reason.empty()) out.Add(1, "reason", state->reason);
}

void AddLastReason(const StateSamples& out) {
  if (const auto& last = out.container->last_state) out.Add(1, "reason", last->reason);
}

void AddLastExitCode(const StateSamples& out) {
  if (const auto& last = out.container->last_state) out.Add(last->exit_code);
}

void AddLastExitTime(const StateSamples& out) {
  if (const auto& last = out.container->last_state) out.AddTime(last->finished_at);
}

struct StateFamily {
  std::string name;  // A counter's ends in _total.
  std::string_view help;
  void (*write)(const StateSamples&);
  std::vector<ContainerStatus> PodStatus::* containers = nullptr;  // Null if it is about the pod.
};

std::vector<StateFamily> StateFamilies() {
  std::vector<StateFamily> families{
      {"kube_pod_info", "Always 1, with the pod's node and addresses.", AddPodInfo},
      {"kube_pod_start_time", "When the pod started, in Unix time.", AddPodStart},
      {"kube_pod_status_phase", "1 for the pod's phase.", AddPhase},
      {"kube_pod_status_ready", "1 for the state of the pod's Ready condition.", AddPodReadiness},
      {"kube_pod_status_reason", "1 for the reason why the node has ended or refused the pod.", AddPodReason}};
  const StateFamily of_containers[] = {
      {"ready", "1 if the container is ready.", AddReadiness},
      {"restarts_total", "The container's restarts.", AddRestarts},
      {"running", "1 if the container runs.", AddIsIn<Running>},
      {"waiting", "1 if the container waits.", AddIsIn<Waiting>},
      {"waiting_reason", "1 for the reason why the container waits.", AddReasonOf<Waiting>},
      {"terminated", "1 if the container has ended.", AddIsIn<Terminated>},
      {"terminated_reason", "1 for the reason why the container has ended.", AddReasonOf<Terminated>},
      {"last_terminated_reason", "1 for the reason why the run before ended.", AddLastReason},
      {"last_terminated_exitcode", "The exit code of the run before.", AddLastExitCode},
      {"last_terminated_timestamp", "When the run before ended, in Unix time.", AddLastExitTime}};
  families.reserve(families.size() + 2 * std::size(of_containers));
  for (const auto& [kind, list] :
       {std::pair("container", &PodStatus::containers), std::pair("init_container", &PodStatus::init_containers)}) {
    for (const StateFamily& family : of_containers) {
      families.push_back({fmt::format("kube_pod_{}_status_{}", kind, family.name), family.help, family.write, list});
    }
  }
  return families;
}

}  // namespace

Pieces EncodePodStateMetrics(const PodDirectory& pods, std::string node_name) {
  std::vector<StateFamily> families = StateFamilies();
  std::vector<PodUid> uids = pods.Uids();
  const size_t family_count = families.size();
  const size_t rows = uids.size();
  auto append = [&pods, node = std::move(node_name), families = std::move(families), uids = std::move(uids),
                 metrics = MetricsWriter()](size_t index, size_t row, std::string& text) mutable {
    const StateFamily& family = families[index];
    if (row == 0 && family.name.ends_with("_total")) {
      metrics.Counter(family.name, family.help);
    } else if (row == 0) {
      metrics.Gauge(family.name, family.help);
    }
    // Looked up each time, since the loop turns between pieces.
    const std::optional<PodView> view = row < uids.size() ? pods.Find(uids[row]) : std::nullopt;
    if (view && view->wanted && view->status != nullptr) {
      if (family.containers == nullptr) {
        family.write({metrics, node, *view->pod, *view->status});
      } else {
        for (const ContainerStatus& container : view->status->*family.containers)
          family.write({metrics, node, *view->pod, *view->status, &container});
      }
    }
    text += metrics.Take();
  };
  return ByFamily(family_count, rows, std::move(append));
}

}  // namespace podloop
