#include "probes/probe_manager.h"

#include <algorithm>

namespace podloop {
namespace {

constexpr size_t kExecsAtOnce = 8;
constexpr ProbeKind kProbeKinds[] = {ProbeKind::kStartup, ProbeKind::kReadiness, ProbeKind::kLiveness};

Health FirstVerdict(ProbeKind kind, const ProbeTarget& target) {
  if (kind == ProbeKind::kStartup) return target.was_started || target.was_ready ? Health::kPassing : Health::kUnknown;
  return kind == ProbeKind::kLiveness || target.was_ready ? Health::kPassing : Health::kFailing;
}

bool HaveSameProbes(const Container& a, const Container& b) {
  return std::ranges::all_of(
      kProbeKinds, [&](ProbeKind kind) { return ProbeOf(a, kind).has_value() == ProbeOf(b, kind).has_value(); });
}

}  // namespace

struct ProbeManager::Probed {
  ProbeSubject subject;
  std::map<ProbeKind, ProbeWorker> workers;

  Health Verdict(ProbeKind kind) const {
    if (kind == ProbeKind::kReadiness) {
      const auto liveness = workers.find(ProbeKind::kLiveness);
      if (liveness != workers.end() && liveness->second.unrunnable()) return Health::kFailing;
    }
    const auto worker = workers.find(kind);
    return worker == workers.end() ? Health::kPassing : worker->second.verdict();
  }
  // Only the startup probe runs until it has passed.
  void StartWorkers(TimePoint not_before) {
    const bool started = Verdict(ProbeKind::kStartup) == Health::kPassing;
    for (auto& [kind, worker] : workers) {
      if (started || kind == ProbeKind::kStartup) worker.Start(not_before);
    }
  }
};

struct ProbeManager::PodProbes {
  PodPtr pod;
  std::map<std::pair<std::string, ProbeKind>, ProbeCounts> counts;
  std::vector<std::unique_ptr<Probed>> instances;
};

ProbeManager::ProbeManager(Loop& loop, Prober& prober, Recorder& recorder, std::function<void(ProbeResult)> on_result)
    : services_{loop, prober, recorder, std::move(on_result), Semaphore(loop, kExecsAtOnce)} {}

ProbeManager::~ProbeManager() = default;

void ProbeManager::Sync(const PodPtr& pod, const std::vector<ProbeTarget>& targets, const std::string& pod_ip) {
  std::unique_ptr<PodProbes>& probes = pods_[pod->uid];
  if (!probes) probes = std::make_unique<PodProbes>();
  probes->pod = pod;
  std::erase_if(probes->instances, [&](const auto& probed) {
    return std::ranges::find(targets, probed->subject.id, &ProbeTarget::id) == targets.end();
  });
  for (const ProbeTarget& target : targets) {
    const Container* const container = pod->FindContainer(target.container);
    if (container == nullptr) continue;
    const auto known = std::ranges::find(probes->instances, target.id, [](const auto& one) { return one->subject.id; });
    ProbeSubject& subject =
        (known != probes->instances.end() ? *known : probes->instances.emplace_back(Begin(*probes, target)))->subject;
    subject.pod_ip = pod_ip;
    // Probes never change in place. Following the update only lets the old version of the pod go.
    if (!HaveSameProbes(*subject.container, *container)) continue;
    subject.container = container;
    subject.pod = pod;
  }
}

std::unique_ptr<ProbeManager::Probed> ProbeManager::Begin(PodProbes& probes, const ProbeTarget& target) {
  const TimePoint now = services_.loop.Now();
  const Container* const container = probes.pod->FindContainer(target.container);
  auto probed = std::make_unique<Probed>();
  probed->subject = {
      .pod = probes.pod, .container = container, .id = target.id, .running_since = std::min(target.running_since, now)};
  for (const ProbeKind kind : kProbeKinds) {
    if (!ProbeOf(*container, kind)) continue;
    const auto on_change = [this, &instance = *probed](ProbeKind affected) {
      if (affected == ProbeKind::kStartup) instance.StartWorkers(services_.loop.Now());
      services_.on_result({instance.subject.pod->uid, instance.subject.id, affected, instance.Verdict(affected)});
    };
    probed->workers.try_emplace(kind, services_, probed->subject, kind, FirstVerdict(kind, target),
                                probes.counts[{target.container, kind}], on_change);
  }
  // If startup passed under an earlier run of the agent, that may have been a moment ago.
  probed->StartWorkers(container->startup ? now : TimePoint());
  return probed;
}

void ProbeManager::StopKillingProbes(const PodUid& uid) {
  const auto probes = pods_.find(uid);
  if (probes == pods_.end()) return;
  for (const auto& probed : probes->second->instances) {
    for (auto& [kind, worker] : probed->workers) {
      if (kind != ProbeKind::kReadiness) worker.Stop();
    }
  }
}

void ProbeManager::Remove(const PodUid& uid) { pods_.erase(uid); }

PodHealth ProbeManager::HealthOf(const PodUid& uid) const {
  PodHealth health;
  const auto probes = pods_.find(uid);
  if (probes == pods_.end()) return health;
  for (const auto& probed : probes->second->instances) {
    health[probed->subject.id] = {.liveness = probed->Verdict(ProbeKind::kLiveness),
                                  .readiness = probed->Verdict(ProbeKind::kReadiness),
                                  .startup = probed->Verdict(ProbeKind::kStartup)};
  }
  return health;
}

std::vector<ProbeReport> ProbeManager::Reports(const PodUid& uid) const {
  std::vector<ProbeReport> reports;
  const auto probes = pods_.find(uid);
  if (probes == pods_.end()) return reports;
  for (const auto& probed : probes->second->instances) {
    for (const auto& [kind, worker] : probed->workers) reports.push_back(worker.Report());
  }
  return reports;
}

void ProbeManager::WriteMetrics(MetricsWriter& metrics) const {
  const auto for_each_probe = [this](const auto& write) {
    for (const auto& [uid, probes] : pods_) {
      for (const auto& [key, counts] : probes->counts) write(*probes->pod, key.first, Name(key.second), counts);
    }
  };
  metrics.Counter("prober_probe_total", "Probe runs by result. Early tries that fail are left out.");
  for_each_probe([&](const Pod& pod, std::string_view container, std::string_view kind, const ProbeCounts& counts) {
    for (const auto& [result, count] : {std::pair("successful", counts.successful), std::pair("failed", counts.failed),
                                        std::pair("unknown", counts.unknown)}) {
      if (count == 0) continue;
      metrics.Add(count, {{"container", container},
                          {"namespace", pod.ns},
                          {"pod", pod.name},
                          {"pod_uid", pod.uid.value},
                          {"probe_type", kind},
                          {"result", result}});
    }
  });
  metrics.Histograms("prober_probe_duration_seconds", "How long successful probe runs took.");
  for_each_probe([&](const Pod& pod, std::string_view container, std::string_view kind, const ProbeCounts& counts) {
    if (counts.successful == 0) return;
    metrics.Add(counts.durations,
                {{"container", container}, {"namespace", pod.ns}, {"pod", pod.name}, {"probe_type", kind}});
  });
}

}  // namespace podloop
