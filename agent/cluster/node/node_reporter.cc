#include "agent/cluster/node/node_reporter.h"

#include "base/log.h"
#include "base/net/url.h"
#include "base/text.h"

namespace podloop {
namespace {

constexpr Duration kImageListPeriod = 30s;

// Other labels are set at registration only, and are the operator's from then on.
bool IsDefaultLabel(std::string_view key) {
  return key.starts_with("kubernetes.io/") || key.starts_with("beta.kubernetes.io/") ||
         key.starts_with("topology.kubernetes.io/") || key.starts_with("failure-domain.beta.kubernetes.io/") ||
         key == "node.kubernetes.io/instance-type";
}

}  // namespace

NodeReporter::NodeReporter(ApiServer& api, NodeWatch& watch, NodeSources state, StringMap labels, Runtime& runtime,
                           Recorder& recorder)
    : api_(api),
      loop_(api.loop()),
      watch_(watch),
      state_(std::move(state)),
      labels_(std::move(labels)),
      runtime_(runtime),
      recorder_(recorder),
      wake_(loop_),
      node_changes_(watch.OnChange([this] { Wake(); })) {
  tasks_.Spawn(ReportForever());
  tasks_.Spawn(FollowRuntime());
}

void NodeReporter::Wake() {
  woken_ = true;
  wake_.Notify();
}

Task<> NodeReporter::ReportForever() {
  // The runtime is given time to answer, so that a restart of the agent does not flash NotReady.
  const TimePoint patient_until = loop_.Now() + 5s;
  while (!state_.runtime.problem.empty() && loop_.Now() < patient_until) co_await wake_.WaitUntil(patient_until);
  while (!watch_.heard()) co_await wake_.Wait();
  if (state_.settings.cluster.register_node) co_await Register();
  std::erase_if(labels_, [](const auto& label) { return !IsDefaultLabel(label.first); });
  const Duration period = state_.settings.cluster.status_update_frequency;
  LastFailure failure;
  for (RetryDelay delay(200ms, std::max<Duration>(period, 200ms));;) {
    woken_ = false;
    AnnounceCordon();
    if (const Status sent = co_await Report(); !sent) {
      if (api_.reachable() && failure.IsNews(sent.error())) {
        log::Warn("cannot update the Node's status: {}", sent.error().message);
      }
      co_await api_.Pause(delay.Next(loop_));
      continue;
    }
    delay.Reset();
    failure.Clear();
    if (!woken_) co_await wake_.WaitFor(period + loop_.Jitter(period / 25));
    co_await Sleep(loop_, 50ms);  // Changes come in bursts.
  }
}

// Once in the life of the process: as with the kubelet, a Node that is deleted later stays deleted.
Task<> NodeReporter::Register() {
  LastFailure failure;
  for (RetryDelay delay(200ms, 7s); !watch_.object();) {
    const json::value node = NewNode(state_, labels_, loop_.WallNow());
    const ApiServer::Answer answer = co_await api_.Send("POST", "/api/v1/nodes", node);
    if (answer) {
      log::Info("registered node {}", state_.facts.name);
      watch_.TakeAnswer(*answer);
      const json::value blank = json::object{{"metadata", JsonView(node)["metadata"].Value()}};
      for (const Event& event : NodeEvents(blank, node)) recorder_.Send(nullptr, event);
      co_return;
    }
    if (api_.reachable() && failure.IsNews(answer.error())) {
      log::Warn("cannot register node {}: {}; will retry", state_.facts.name, answer.error().message);
    }
    co_await api_.Pause(delay.Next(loop_));
  }
}

Task<Status> NodeReporter::Report() {
  const JsonView stored = watch_.object();
  if (!stored) co_return Status();
  const json::value wanted = WantedNode(state_, labels_, stored, loop_.WallNow());
  const bool is_due = loop_.Now() >= report_due_;
  if (!is_due && Covers(stored, wanted)) co_return Status();
  // A server that drops or rewrites a field must not be patched without end.
  const uint64_t fingerprint = Fingerprint(json::serialize(wanted));
  if (!is_due && last_sent_ == std::pair(fingerprint, VersionOf(stored))) co_return Status();

  const std::vector<Event> events = NodeEvents(stored, wanted);
  auto patch = api_.Send("PATCH", "/api/v1/nodes/" + EscapeUrlPart(state_.facts.name) + "/status",
                         NodePatch(wanted.get_object(), stored, loop_.WallNow()), ApiServer::Traffic::kHeartbeat);
  const ApiServer::Answer answer = co_await patch;
  if (!answer) co_return answer.error();
  watch_.TakeAnswer(*answer);
  last_sent_ = {fingerprint, VersionOf(*answer)};
  report_due_ = loop_.Now() + state_.settings.cluster.status_report_frequency;
  std::erase_if(labels_,
                [](const auto& label) { return !label.first.ends_with("/os") && !label.first.ends_with("/arch"); });
  for (const Event& event : events) recorder_.Send(nullptr, event);
  co_return Status();
}

void NodeReporter::AnnounceCordon() {
  const bool cordoned = watch_.object()["spec"]["unschedulable"].Bool();
  if (std::exchange(cordoned_, cordoned) == cordoned) return;
  const std::string reason = cordoned ? "NodeNotSchedulable" : "NodeSchedulable";
  recorder_.Send(nullptr, {.reason = reason, .message = "Node " + state_.facts.name + " status is now: " + reason});
}

// Apart from the reports, so that a runtime that hangs does not hold them up.
Task<> NodeReporter::FollowRuntime() {
  const int max_images = state_.settings.cluster.status_max_images;
  for (TimePoint images_due;;) {
    const bool up = state_.runtime.problem.empty();
    if (up && loop_.Now() >= images_due) {
      images_due = loop_.Now() + kImageListPeriod;
      Result<std::vector<cri::Image>> images = std::vector<cri::Image>();
      if (max_images != 0) images = co_await runtime_.ListImages();
      if (images) state_.images = LargestImages(std::move(*images), max_images);
      Wake();
    }
    if (up) co_await ApplyPodCidr();
    co_await wake_.WaitFor(10s);
  }
}

Task<> NodeReporter::ApplyPodCidr() {
  const std::string cidr = Join(watch_.object()["spec"]["podCIDRs"].Strings(), ",");
  if (cidr.empty() || cidr == applied_cidr_) co_return;
  if (const Status applied = co_await runtime_.UpdatePodCidr(cidr); !applied) {
    if (cidr_failure_.IsNews(applied.error())) {
      log::Warn("cannot give the pod CIDR {} to the runtime: {}", cidr, applied.error().message);
    }
    co_return;
  }
  log::Info("the pod CIDR is {}", cidr);
  applied_cidr_ = cidr;
}

}  // namespace podloop
