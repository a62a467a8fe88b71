#pragma once

#include "agent/loop/interfaces/pod_sink.h"
#include "agent/sources/catalogue.h"
#include "api/event.h"
#include "base/loop/checkpoints.h"
#include "base/metrics.h"

namespace podloop {

// What one static source holds. It keeps each file's last good version on disk, tells the sink of the pods and
// answers their references. There is one for the files and one for the URL.
class ManifestStore final : public References, public SourceDoubts {
 public:
  // Reads its checkpoints, and is silent until Publish().
  ManifestStore(Loop& loop, Source source, std::string node_name, Checkpoints& checkpoints, Recorder& recorder);

  // Call it before the loop runs. It is not a constructor argument because the sink needs these references.
  void Connect(PodSink& sink) { sink_ = &sink; }
  // The same, with the means to keep a manifest from taking the UID of a pod on the node.
  void Connect(PodSink& sink, const UidHolders& holders) {
    Connect(sink);
    catalogue_.Connect(holders);
  }
  // After the sink has been told to resync the pods that name the object.
  [[nodiscard]] Subscription OnDataChange(std::function<void(const std::string& ns, const DataRef&)> listener) {
    return data_changes_.Subscribe(std::move(listener));
  }
  SourceReport Report() const;

  // For the source that feeds it: change the catalogue, then publish.
  Catalogue& catalogue() { return catalogue_; }
  const Catalogue& catalogue() const { return catalogue_; }
  Checkpoints& checkpoints() { return checkpoints_; }
  StaticOrigin OriginOf(std::string path) const;
  // `problem` says why `location` as a whole cannot be read; empty if it can.
  void Publish(const std::string& location, const std::string& problem);
  bool has_published() const { return sent_complete_.has_value(); }

  bool MayWantPod(const std::string& ns, const std::string& name, bool on_record) const override;
  bool NamesUid(const PodUid& uid) const override;
  bool IsReadable() const override { return has_published() && problem_.empty(); }

  Task<Result<DataPtr>> Data(PodPtr pod, DataKind kind, std::string name) override;
  Task<Result<BoundVolume>> Claim(PodPtr pod, ClaimVolume claim) override;
  Task<Result<StringMap>> ServiceVariables(PodPtr pod) override;

 private:
  bool IsComplete() const;
  void Flush();
  void Store(const std::set<std::string>& changed_paths);
  void Tell(const Catalogue::Changes& changes);
  bool NoteUids(const std::vector<Catalogue::Change>& changes);
  void SendPods(const std::vector<Catalogue::Change>& changes);
  void SendData(const std::vector<Catalogue::Change>& changes);
  void Record(const Pod* pod, std::string reason, std::string message);

  Source source_;
  std::string node_name_;
  Loop& loop_;
  Checkpoints& checkpoints_;
  Recorder& recorder_;
  PodSink* sink_ = nullptr;
  Catalogue catalogue_;
  std::string location_;
  std::string problem_;
  std::optional<bool> sent_complete_;
  std::set<uint64_t> restored_pods_;              // Those that had a last good version at the start, as fingerprints.
  std::multiset<uint64_t> uids_;                  // Of the pods in use, as fingerprints.
  std::set<std::pair<ObjectKey, PodUid>> users_;  // Of each data object.
  Broadcast<const std::string&, const DataRef&> data_changes_;
  Timer expiry_;
};

// For a source that is not configured: takes its last good versions, and so their Secrets, off the disk.
void EraseLastGoodVersions(Checkpoints& checkpoints, Source source);

// For all the stores in use at once, since they share metric names.
void WriteManifestMetrics(MetricsWriter& writer, const std::vector<std::pair<Source, SourceReport>>& reports);

}  // namespace podloop
