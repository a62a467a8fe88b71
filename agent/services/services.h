#pragma once

#include "agent/apps/interfaces/service_sink.h"
#include "agent/services/departures.h"
#include "agent/services/hairpin.h"
#include "agent/services/name_publisher.h"
#include "agent/services/placement.h"
#include "agent/services/rule_keeper.h"
#include "api/event.h"
#include "api/settings.h"

namespace podloop {

struct ServiceParts {
  Loop& loop;
  const Settings& settings;
  StatusManager& statuses;
  Checkpoints& checkpoints;
  Recorder& recorder;
  services::Network& network;  // A services::LinuxNetwork.
  services::Runner run;        // For nft.
  services::NameSetter set_names;
};

// Stable addresses and names for apps' Services and, with --local-pod-names, for manifests' pods. It follows the
// statuses; the kernel forwards.
class Services final : public ServiceSink {
 public:
  // Reads its checkpoint and the kernel's rules. With no --apps-dir it does not wait for HeardAll.
  explicit Services(ServiceParts parts);

  Status Check(const std::string& app, std::span<const ServicePtr> services,
               std::span<const ServicePtr> before) const override;
  void Set(const std::string& app, std::vector<WantedService> services) override;
  void HeardAll() override;
  Task<Status> Flush() override;
  StringMap VariablesFor(const Pod& pod) const override { return placement_.VariablesFor(pod); }
  std::vector<ServiceReport> Report(const std::string& app) const override;

  // Call it before a stop, once the pod's status shows that it is leaving or not Ready, or if it has no status. It
  // returns when the pod gets nothing new and its last requests have had a second: at once if it had no traffic, and
  // within four seconds.
  Task<> Withdraw(PodUid uid);
  // The machine's addresses or routes may have changed.
  void NodeChanged();
  void WriteMetrics(MetricsWriter& writer) const;

 private:
  bool IsIdle() const;
  bool HasHeardOfPods() const;
  void NoteStatus(const PodUid& uid);
  void NoteRules();
  void Refresh();
  void RefreshRules();
  void RefreshNames();
  services::NameTable CurrentNames() const;
  Task<Status> SettleRules(TimePoint deadline);

  ServiceParts parts_;
  services::Placement placement_;
  services::RuleKeeper rules_;
  services::Hairpin hairpin_;
  services::NamePublisher names_;

  bool heard_all_;
  std::optional<TimePoint> first_status_at_;   // From then on the runtime is known to answer.
  std::vector<services::Delivery> inherited_;  // An earlier agent's, to pods that have no status yet.
  bool has_inherited_names_;                   // Pods may still have those that it gave them.

  services::Departures from_rules_;
  services::Departures from_names_;
  std::string told_problem_;

  Timer refresh_;
  Timer refresh_names_;
  Timer wake_;  // For the next wait that ends by the clock.
  Condition heard_;
  Subscription subscription_;
};

}  // namespace podloop
