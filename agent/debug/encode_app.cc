#include <array>

#include "agent/debug/encode.h"
#include "base/net/url.h"
#include "base/text.h"

namespace podloop::debug {
namespace {

template <class Number>
json::value NumberOrNull(const std::optional<Number>& number) {
  return number ? json::value(*number) : json::value();
}

json::object EncodeAppRevision(const AppRevision& revision, bool for_root) {
  json::array evidence;
  for (const ReleaseEvidence& each : revision.evidence) {
    json::array output;
    for (const std::string_view line : Split(for_root ? Trim(each.log) : "", '\n')) output.emplace_back(line);
    evidence.push_back(json::object{{"pod", each.pod},
                                    {"container", each.container},
                                    {"exitCode", NumberOrNull(each.exit_code)},
                                    {"output", std::move(output)}});
  }
  return {{"number", revision.number},
          {"outcome", Name(revision.outcome)},
          {"restores", revision.restores},
          {"createdAt", TimeOrNull(revision.created_at)},
          {"readyAt", TimeOrNull(revision.ready_at)},
          {"cause", revision.cause},
          {"evidence", std::move(evidence)}};
}

json::object EncodeJob(const JobReport& job) {
  return {{"name", job.name},
          {"state", Name(job.state)},
          {"succeeded", job.succeeded},
          {"failed", job.failed},
          {"completions", NumberOrNull(job.completions)},
          {"startedAt", TimeOrNull(job.started_at)},
          {"endedAt", TimeOrNull(job.ended_at)},
          {"cause", job.cause}};
}

json::object EncodeWorkload(const AppFacts& facts, const WorkloadReport& workload) {
  json::array pods, jobs;
  for (const PodUid& uid : workload.pods) {
    if (const auto found = facts.pods.find(uid); found != facts.pods.end()) pods.emplace_back(found->second.name);
  }
  for (const JobReport& job : workload.jobs) jobs.push_back(EncodeJob(job));
  return {{"kind", Name(workload.kind)},
          {"namespace", workload.ns},
          {"name", workload.name},
          {"standing", Standing(facts, workload)},
          {"pods", std::move(pods)},
          {"runsToEnd", workload.runs_to_end},
          {"wanted", workload.wanted},
          {"ready", workload.ready},
          {"updated", workload.updated},
          {"failsInSeconds", workload.fails_in ? json::value(ToSeconds(*workload.fails_in)) : json::value()},
          {"jobs", std::move(jobs)},
          {"schedule", workload.schedule},
          {"nextRunAt", TimeOrNull(workload.next_run.value_or(WallTime()))}};
}

json::object EncodeServicePort(const ServiceReport& service, const ServiceReport::Port& report, const NodeFacts& node) {
  constexpr std::array<std::string_view, 3> kProtocols{"TCP", "UDP", "SCTP"};
  const ServicePort& port = report.port;
  json::array outside;
  if (!node.ips.empty()) {
    if (service.type == Service::Type::kLoadBalancer) outside.emplace_back(JoinHostPort(node.ips.front(), port.port));
    if (port.node_port != 0) outside.emplace_back(JoinHostPort(node.ips.front(), port.node_port));
  }
  return {{"name", port.name},
          {"protocol", kProtocols[static_cast<size_t>(port.protocol)]},
          {"port", port.port},
          {"targetPort", std::visit([](const auto& target) { return json::value(target); }, port.target)},
          {"nodePort", port.node_port},
          {"nodeAddresses", std::move(outside)},
          {"endpoints", ToJson(report.endpoints)}};
}

json::object EncodeService(const ServiceReport& service, const NodeFacts& node) {
  constexpr std::array<std::string_view, 3> kTypes{"ClusterIP", "NodePort", "LoadBalancer"};
  json::array ports;
  for (const ServiceReport::Port& port : service.ports) ports.push_back(EncodeServicePort(service, port, node));
  return {
      {"namespace", service.ns},    {"name", service.name},      {"type", kTypes[static_cast<size_t>(service.type)]},
      {"address", service.address}, {"ports", std::move(ports)}, {"problem", service.problem}};
}

}  // namespace

json::object EncodeApp(const AppFacts& facts, const NodeFacts& node) {
  const AppReport& report = facts.report;
  const std::vector<Finding> findings = ExplainApp(facts);
  json::array problems, revisions, workloads, services;
  for (const Problem& problem : report.problems) problems.push_back(EncodeProblem(problem));
  for (const AppRevision& revision : report.revisions) revisions.push_back(EncodeAppRevision(revision, facts.for_root));
  for (const WorkloadReport& workload : report.workloads) workloads.push_back(EncodeWorkload(facts, workload));
  for (const ServiceReport& service : report.services) services.push_back(EncodeService(service, node));
  return {{"name", report.name},
          {"folder", facts.folder},
          {"state", Name(report.state)},
          {"detail", report.detail},
          {"tone", Name(findings.front().tone)},
          {"why", EncodeFindings(findings)},
          {"newestRevision", report.wanted},
          {"runningRevision", report.running},
          {"rollbackTarget", report.rollback_target},
          {"problems", std::move(problems)},
          {"revisions", std::move(revisions)},
          {"workloads", std::move(workloads)},
          {"services", std::move(services)}};
}

json::object EncodeAppProgress(const AppProgress& progress, const std::vector<Step>& steps) {
  json::array lines;
  for (const Step& step : steps) lines.push_back(json::object{{"key", step.key}, {"text", step.text}});
  return {{"state", Name(progress.state)}, {"why", EncodeFindings(progress.findings)}, {"steps", std::move(lines)}};
}

json::object EncodeClaim(const ClaimReport& claim, const std::vector<std::string>& users) {
  return {{"namespace", claim.claim.ns},
          {"name", claim.claim.name},
          {"app", claim.app},
          {"users", ToJson(users)},
          {"path", claim.path},
          {"createdAt", TimeOrNull(claim.created_at)},
          {"usedBytes", NumberOrNull(claim.used_bytes)},
          {"requestedBytes", claim.claim.requested_bytes},
          {"problem", claim.problem}};
}

}  // namespace podloop::debug
