#pragma once

#include "agent/apps/app_doubts.h"
#include "agent/apps/app_references.h"
#include "agent/apps/interfaces/app_directory.h"
#include "agent/apps/interfaces/app_sink.h"
#include "agent/apps/parts.h"
#include "base/metrics.h"

namespace podloop {

// The stage between the apps' folders and the loop: it releases each app, and tells the loop of its pods.
class Apps final : public AppSink, public AppDirectory {
 public:
  // Reads its checkpoints. It is silent until Start.
  Apps(Loop& loop, Checkpoints& checkpoints);
  ~Apps() override;

  References& references() { return references_; }
  const SourceDoubts& doubts() const { return doubts_; }
  // Not a constructor argument, because the loop needs those two.
  void Start(AppParts parts);
  // For ImageGc: the names of every revision's images in use, and the ids of those to go back to.
  std::vector<std::string> ImagesToSpare() const;
  void WriteMetrics(MetricsWriter& writer) const;

  void Put(const std::string& name, AppReading reading) override;
  void Listed(const std::set<std::string>& names) override;
  void SetProblem(std::string problem) override { problem_ = std::move(problem); }

  const std::string& problem() const override { return problem_; }
  std::vector<std::string> Names() const override;
  std::optional<AppReport> Report(const std::string& name) const override;
  Subscription OnChange(std::function<void(const std::string&)> listener) override {
    return changes_.Subscribe(std::move(listener));
  }
  Task<Result<AppPtr>> LoadRevision(std::string name, int number) override;
  Task<Result<int>> Release(std::string name) override;
  Task<Result<int>> Rollback(std::string name) override;
  Task<Status> SetStopped(std::string name, bool stopped) override;
  Task<Result<std::vector<ClaimReport>>> Claims() override;
  std::vector<std::string> UsersOfClaim(const std::string& ns, const std::string& name) const override;
  Task<Status> RemoveClaim(std::string ns, std::string name) override;

 private:
  using AppHandle = std::shared_ptr<apps::App>;

  Result<AppHandle> Find(const std::string& name) const;
  Status CheckRivals(const std::string& name, const apps::Blueprint& blueprint) const;
  void OnStatus(const PodUid& uid);
  void SendPods();
  void SweepDeleted();

  Loop& loop_;
  apps::AppRecords records_;
  std::map<std::string, apps::StoredApp> stored_;  // Until Start.
  std::unique_ptr<apps::Stage> stage_;
  std::optional<std::set<std::string>> listed_;
  std::string problem_;
  std::multiset<std::string> claims_in_removal_;
  Broadcast<const std::string&> changes_;
  apps::AppsByName apps_;
  apps::AppReferences references_{apps_};
  apps::AppDoubts doubts_{apps_, listed_};
  std::map<std::string, AppReading> after_deletion_;  // Folders that have come back while their app's pods stop.
  Timer sweep_;
  Condition swept_;
  Subscription status_changes_;
};

}  // namespace podloop
