#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "agent/debug/encode.h"
#include "agent/why/status_word.h"
#include "api/apps/app_pod.h"
#include "base/text.h"

namespace podloop::debug {
namespace {

constexpr size_t kLastLines = 10;
constexpr std::array<std::string_view, 5> kRunResults{"success", "warning", "failure", "unanswered", "error"};

json::object EncodeProbe(const Facts& facts, const ProbeReport& report, bool whole) {
  constexpr std::array<std::string_view, 3> kHealth{"unknown", "passing", "failing"};
  std::string strip;
  for (const ProbeRun& run : report.recent) strip += kRunResults[static_cast<size_t>(run.kind)].front();
  json::object object{{"container", report.container},
                      {"kind", Name(report.kind)},
                      {"health", kHealth[static_cast<size_t>(report.health)]},
                      {"strip", strip}};
  const Container* container = facts.view->pod->FindContainer(report.container);
  if (!whole || container == nullptr || !ProbeOf(*container, report.kind)) return object;
  const Probe& probe = *ProbeOf(*container, report.kind);
  object["action"] = ProbeAction(probe, facts.for_root);
  object["periodSeconds"] = probe.period.count();
  json::array& runs = object["runs"].emplace_array();
  for (const ProbeRun& run : report.recent) {
    runs.push_back(json::object{{"at", FormatTime(run.at, 3)},
                                {"seconds", ToSeconds(run.took)},
                                {"result", kRunResults[static_cast<size_t>(run.kind)]}});
  }
  if (strip.find_first_not_of("sw") != std::string::npos) {
    const ProbeOutcome& bad = report.last_bad;
    object["lastFailure"] = bad.message + (bad.message.empty() || bad.detail.empty() ? "" : ": ") + bad.detail;
  }
  return object;
}

json::array EncodeProbes(const Facts& facts, bool whole) {
  json::array probes;
  for (const ProbeReport& report : facts.probes) probes.push_back(EncodeProbe(facts, report, whole));
  return probes;
}

json::object EncodeExit(int code, std::string_view reason, std::string_view message, WallTime finished_at) {
  return {{"exitCode", code}, {"reason", reason}, {"message", message}, {"finishedAt", TimeOrNull(finished_at)}};
}

json::object EncodeContainer(const PodView& view, const Container& container, const ContainerStatus& status) {
  constexpr std::array<std::string_view, 4> kRoles{"init", "sidecar", "regular", "ephemeral"};
  json::object object{{"name", container.name},
                      {"role", kRoles[static_cast<size_t>(container.role)]},
                      {"image", container.image},
                      {"imageId", status.image_id},
                      {"id", status.container_id},
                      {"state", StateWord(view, status)},
                      {"ready", status.ready},
                      {"restarts", status.restart_count},
                      {"requests", EncodeAmounts(container.resources.requests)},
                      {"limits", EncodeAmounts(container.resources.limits)}};
  json::array& ports = object["ports"].emplace_array();
  for (const ContainerPort& port : container.ports) {
    constexpr std::array<std::string_view, 3> kProtocols{"TCP", "UDP", "SCTP"};
    ports.emplace_back(fmt::format("{}/{}{}", port.container_port, kProtocols[static_cast<size_t>(port.protocol)],
                                   port.host_port != 0 ? fmt::format(" (host {})", port.host_port) : ""));
  }
  json::array& mounts = object["mounts"].emplace_array();
  for (const VolumeMount& mount : container.mounts) {
    mounts.emplace_back(fmt::format("{} from {} ({})", mount.mount_path, mount.name, mount.read_only ? "ro" : "rw"));
  }
  if (const auto* running = std::get_if<Running>(&status.state)) object["startedAt"] = TimeOrNull(running->started_at);
  const auto* exit = std::get_if<Terminated>(&status.state);
  if (exit == nullptr && status.last_state) exit = &*status.last_state;
  if (exit != nullptr) object["lastExit"] = EncodeExit(exit->exit_code, exit->reason, exit->message, exit->finished_at);
  return object;
}

void AddContainerCounts(const PodView& view, json::object& summary) {
  int count = 0, ready = 0, restarts = 0;
  WallTime last_restart;
  for (const Container& container : view.pod->spec.containers) {
    const bool serves = container.role == ContainerRole::kRegular || container.role == ContainerRole::kSidecar;
    if (serves) ++count;
    const ContainerStatus* status = view.status != nullptr ? view.status->FindContainer(container.name) : nullptr;
    if (status == nullptr) continue;
    if (serves && status->ready) ++ready;
    restarts += status->restart_count;
    if (status->last_state) last_restart = std::max(last_restart, status->last_state->finished_at);
  }
  summary["containerCount"] = count;
  summary["readyContainers"] = ready;
  summary["restarts"] = restarts;
  summary["lastExitAt"] = TimeOrNull(last_restart);
}

}  // namespace

json::value TimeOrNull(WallTime time, int digits) {
  return time == WallTime() ? json::value() : json::value(FormatTime(time, digits));
}

json::object EncodeFinding(const Finding& finding) {
  std::vector<std::string_view> lines = Split(finding.output, '\n');
  if (!lines.empty() && lines.back().empty()) lines.pop_back();
  json::array output;
  for (size_t at = lines.size() - std::min(lines.size(), kLastLines); at < lines.size(); ++at)
    output.emplace_back(lines[at]);
  json::array evidence;
  for (const std::string& line : finding.evidence) {
    if (!line.empty()) evidence.emplace_back(line);
  }
  return {{"tone", Name(finding.tone)},      {"reason", finding.reason},   {"cause", finding.cause},
          {"evidence", std::move(evidence)}, {"next", Trim(finding.next)}, {"output", std::move(output)}};
}

json::array EncodeFindings(const std::vector<Finding>& findings) {
  json::array encoded;
  for (const Finding& finding : findings) encoded.push_back(EncodeFinding(finding));
  return encoded;
}

json::object EncodeWhy(const Facts& facts) {
  const std::vector<Finding> findings = Explain(facts);
  const PodStatus* status = facts.view ? facts.view->status : nullptr;
  json::object object{{"namespace", facts.ns},
                      {"name", facts.view ? facts.view->pod->name : facts.name},
                      {"shortName", facts.name},
                      {"status", facts.view ? StatusWord(*facts.view) : "Absent"},
                      {"ready", status != nullptr && facts.view->wanted && status->IsReady()},
                      {"tone", Name(findings.front().tone)}};
  object["why"] = EncodeFindings(findings);
  return object;
}

json::object EncodeSummary(const Facts& facts) {
  const Pod& pod = *facts.view->pod;
  const PodStatus* status = facts.view->status;
  json::object summary = EncodeWhy(facts);
  summary["uid"] = pod.uid.value;
  summary["source"] = Name(pod.source);
  summary["origin"] = pod.origin;
  summary["app"] = AppOf(pod);
  summary["workload"] = pod.IsFromApp() ? WorkloadOf(pod) : "";
  if (facts.app_revision != 0) summary["appRevision"] = facts.app_revision;
  summary["labels"] = ToJson(pod.labels);
  summary["phase"] = status != nullptr ? Name(status->phase) : "Unknown";
  summary["ips"] = status != nullptr ? ToJson(status->pod_ips) : json::array();
  summary["createdAt"] = TimeOrNull(pod.IsFromManifest() && status != nullptr ? status->start_time : pod.created_at);
  AddContainerCounts(*facts.view, summary);
  if (facts.release) summary["release"] = EncodeRelease(*facts.release);
  summary["probes"] = EncodeProbes(facts, false);
  return summary;
}

json::object EncodeDetail(const Facts& facts, const std::vector<TimelineEntry>& timeline) {
  const Pod& pod = *facts.view->pod;
  const PodStatus none;
  const PodStatus& status = facts.view->status != nullptr ? *facts.view->status : none;
  json::object detail = EncodeSummary(facts);
  detail["qos"] = facts.view->status != nullptr ? Name(status.qos) : "";
  detail["probes"] = EncodeProbes(facts, true);
  json::array conditions, containers, events;
  for (const PodCondition& condition : status.conditions) {
    conditions.push_back(json::object{{"type", condition.type},
                                      {"status", condition.status},
                                      {"reason", condition.reason},
                                      {"since", TimeOrNull(condition.last_transition)}});
  }
  for (const Container& container : pod.spec.containers) {
    const ContainerStatus* found = status.FindContainer(container.name);
    containers.push_back(EncodeContainer(*facts.view, container, found != nullptr ? *found : ContainerStatus()));
  }
  for (const TimelineEntry& entry : timeline) events.push_back(EncodeEvent(pod.FullName(), entry));
  detail["conditions"] = std::move(conditions);
  detail["containers"] = std::move(containers);
  detail["timeline"] = std::move(events);
  return detail;
}

json::object EncodeProgress(const PodName& pod, const Progress& progress) {
  return {{"namespace", pod.ns},
          {"shortName", pod.name},
          {"state", Name(progress.state)},
          {"exitCode", progress.exit_code},
          {"finding", EncodeFinding(progress.finding)}};
}

json::object EncodeRelease(const ReleaseReport& release) {
  constexpr std::array<std::string_view, 5> kStates{"current", "checking", "waiting", "rolled-back", "removed"};
  return {{"state", kStates[static_cast<size_t>(release.state)]},
          {"fileRevision", release.wanted_revision},
          {"runningRevision", release.running_revision},
          {"rollbackTarget", release.rollback_target},
          {"waitsReason", Name(release.waits_for)},
          {"waitsFor", release.waits_for.message}};
}

json::object EncodeRevision(const Revision& revision, const std::vector<ExitEvidence>& evidence) {
  json::array exits;
  for (const ExitEvidence& kept : evidence) {
    if (kept.revision != revision.number) continue;
    json::object exit = EncodeExit(kept.exit_code, kept.reason, kept.message, kept.finished_at);
    exit["container"] = kept.container;
    const std::string_view log = Trim(kept.log);
    exit["lastLine"] = log.substr(log.rfind('\n') + 1);
    exits.push_back(std::move(exit));
  }
  return {{"number", revision.number},
          {"startedAt", TimeOrNull(revision.started_at)},
          {"readyAt", TimeOrNull(revision.ready_at)},
          {"imageIds", ToJson(revision.image_ids)},
          {"changedData", ToJson(revision.changed_data)},
          {"rejection", revision.rejection},
          {"reverted", revision.reverted},
          {"exits", std::move(exits)}};
}

}  // namespace podloop::debug
