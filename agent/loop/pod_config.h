#pragma once

#include <map>
#include <optional>
#include <set>

#include "agent/loop/interfaces/pod_sink.h"
#include "base/loop/channel.h"

namespace podloop {

struct PodChanges {
  std::vector<PodPtr> removes;
  std::vector<PodPtr> additions;  // Oldest first.
  std::vector<PodPtr> updates;
  bool newly_heard = false;  // With these the source is heard for the first time, or in full when it was not before.
};

// Merges the sources. Only a source's name travels on the channel: what has changed is worked out when the loop
// takes it, so any number of changes to a pod coalesce and its last state is never lost.
class PodConfig final : public PodSink {
 public:
  PodConfig(Channel<Source>& channel, const std::set<Source>& configured);

  void Replace(Source source, std::vector<PodPtr> pods, bool complete) override;
  void Put(PodPtr pod) override;
  void Remove(const PodUid& uid) override;
  void Resync(const PodUid& uid) override;

  PodChanges TakeChanges(Source source);
  bool IsWanted(const PodUid& uid) const { return pods_.contains(uid); }
  bool IsConfigured(Source source) const { return sources_.contains(source); }
  // The loop has been given every pod that this source wants.
  bool IsHeardInFull(Source source) const;
  // It has given a whole set, in full or not.
  bool IsHeard(Source source) const;
  bool IsHeardInPart(Source source) const;

 private:
  struct Entry {
    PodPtr pod;  // The last version, also once it is unwanted.
    bool wanted = false;
    bool delivered = false;
  };
  enum class Heard { kNotYet, kInPart, kInFull };
  struct SourceState {
    std::set<PodUid> changed;
    Heard heard = Heard::kNotYet;
    Heard delivered = Heard::kNotYet;  // As far as the loop has been told.
  };
  void Touch(const Pod& pod);

  Channel<Source>& channel_;
  std::map<Source, SourceState> sources_;
  std::map<PodUid, Entry> pods_;
};

}  // namespace podloop
