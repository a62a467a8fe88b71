#pragma once

#include <set>

#include "agent/releases/data_keeper.h"
#include "agent/releases/parts.h"
#include "agent/releases/release_record.h"

namespace podloop {

// Which releases are to hear of a change in which ConfigMap or Secret.
class DataUsers {
 public:
  // In place of the release's earlier objects.
  void Set(const std::string& release, const std::string& ns, const std::set<DataName>& objects);
  void Erase(const std::string& release);
  std::vector<std::string> Of(const std::string& ns, const DataName& object) const;

 private:
  using Object = std::pair<std::string, DataName>;  // With its namespace.

  std::map<std::string, std::vector<Object>> by_release_;
  std::set<std::pair<Object, std::string>> by_object_;
};

// Reads one pod's ConfigMaps and Secrets from its source, and carries out what DataKeeper decides about them.
// `wanted` is the pod in the file, and may be null.
class ReleaseData {
 public:
  ReleaseData(ReleaseParts& parts, DataUsers& users, ReleaseRecord& record)
      : parts_(parts), users_(users), record_(record) {}

  // What was read may no longer be what the source holds, or what the pod names.
  void MarkStale() { stale_ = true; }
  bool is_stale() const { return stale_; }
  Task<> Read(PodPtr wanted);
  // For a pod that no file names any more.
  void Clear();

  bool HasAllFor(const Pod& pod) const { return static_cast<bool>(CheckData(pod, keeper_.files())); }
  // Without a config while the pod lacks data, since it has then not begun to read any.
  PodVersion VersionOf(const Pod& pod) const;
  // Of the pod in the file, as last read.
  PodVersion FileVersion(const Pod& wanted) const;
  // DataKeeper::RunningConfig
  const std::string& running_config() const { return running_config_; }

  // These are DataKeeper's, for the record's running revision.
  void NoteEdit() { keeper_.NoteEdit(parts_.loop.Now()); }
  void Begin(int before);
  Task<> Restore(PodPtr wanted);
  DataKeeper::Finding Observe(const Pod& pod, const PodStatus& status, bool steady);
  DataKeeper::Finding Review(const Pod* wanted);
  std::optional<DataPtr> CopyToServe(const Pod& pod, const Pod* wanted, const DataName& object) const;

 private:
  void NoteLateConfig();

  ReleaseParts& parts_;
  DataUsers& users_;
  ReleaseRecord& record_;
  DataKeeper keeper_;
  std::string file_config_;
  std::string running_config_;
  bool stale_ = true;
};

}  // namespace podloop
