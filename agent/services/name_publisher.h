#pragma once

#include "agent/services/names.h"

namespace podloop::services {

using NameSetter = std::function<void(const PodUid& uid, std::vector<HostAlias> names)>;

// Tells each pod its names, when they have changed.
class NamePublisher {
 public:
  NamePublisher(std::string cluster_domain, NameSetter set)
      : domain_(std::move(cluster_domain)), set_(std::move(set)) {}

  // While the table is not `whole`, a pod whose containers all run keeps what an earlier agent gave it.
  void Publish(NameTable table, const PodEntries& pods, bool whole);
  // Whether it may start a container with names that Publish has not given it.
  bool IsWaiting(const PodEntry& entry) const;
  // For such a pod, with a table that may be newer than the others have.
  void PublishTo(const PodEntry& entry, const NameTable& table);
  void Forget(const PodUid& uid) { told_.erase(KeyOf(uid)); }
  const NameTable& table() const { return table_; }

 private:
  struct Lines {
    std::vector<HostAlias> names;
    uint64_t fingerprint = 0;
  };
  Lines LinesFor(const Pod& pod, const NameTable& table) const;
  void Tell(const PodEntry& entry, const Lines& lines);

  std::string domain_;
  NameSetter set_;
  NameTable table_;
  std::map<PodKey, uint64_t> told_;  // A fingerprint of its names.
  bool all_have_table_ = true;
};

}  // namespace podloop::services
