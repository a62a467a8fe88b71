#pragma once

#include <memory>

#include "agent/releases/data_use.h"
#include "agent/releases/parts.h"
#include "agent/releases/report.h"
#include "base/metrics.h"

namespace podloop {

// Sits between the static sources and the loop, and decides which revision of each static pod is wanted. The URL's pods
// come only by Replace. A `name` here is namespace/name, without the node suffix; of two such pods it means the file's.
class Releases final : public PodSink {
 public:
  Releases(ReleaseParts parts, int64_t evidence_budget_bytes);
  ~Releases() override;

  void Replace(Source source, std::vector<PodPtr> pods, bool complete) override;
  void Put(PodPtr pod) override;
  void Remove(const PodUid& uid) override;
  void Resync(const PodUid& uid) override;
  // For ManifestStore::OnDataChange. The revision that runs may use other objects than the one in the file.
  void DataChanged(const std::string& ns, const DataRef& object);
  // What a pod that the loop has must read in place of its source's object: null for "absent", nothing for no copy.
  std::optional<DataPtr> CopyToServe(const Pod& pod, const DataName& object) const;

  // Keeps how a static pod's instance ended. A second call for the same instance does nothing.
  Task<> Keep(PodPtr pod, Instance instance);
  // For ImageGc: the images of every static pod, wanted or running, and the ids of the last Ready revisions'.
  // What ran before the agent started is included, whether or not its source has been heard.
  std::vector<std::string> ImagesToSpare() const;
  void WriteMetrics(MetricsWriter& writer) const;

  // Removed pods whose history is kept are included.
  std::vector<std::string> Names() const;
  std::optional<ReleaseReport> Report(const std::string& name) const;
  // Returns once the pod is not kChecking, or after five seconds.
  Task<> Settle(std::string name);
  // It holds env values: see EncodeRedactedPod.
  Task<Result<PodPtr>> LoadRevision(std::string name, int number);
  // From disk, newest first.
  Task<std::vector<ExitEvidence>> LoadEvidence(std::string name);
  // Runs the last Ready revision other than the file's until the file's pod next changes. Gives its number.
  Task<Result<int>> Rollback(std::string name);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace podloop
