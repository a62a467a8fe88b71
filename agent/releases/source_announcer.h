#pragma once

#include <set>

#include "agent/releases/release.h"

namespace podloop {

// Tells the loop of each static source's whole set of pods. The set is complete only once each pod has been given in
// some revision: until then its sandbox must not be taken for a leftover.
class SourceAnnouncer {
 public:
  SourceAnnouncer(Loop& loop, PodSink& next, const ReleasesByName& releases)
      : next_(next), releases_(releases), announce_(loop, [this] { Announce(); }) {}

  // The source has sent its whole set; `complete` is as in PodSink::Replace.
  void NoteReplace(Source source, bool complete);
  // The release is wanted, and has not been given yet.
  void Await(Source source, const std::string& release) { sources_[source].awaited.insert(release); }
  void NoteRest(Source source, const Release& release);

 private:
  struct SourceState {
    std::set<std::string> awaited;
    bool complete = false;
    bool due = false;
    bool owes_complete = false;  // The source is complete, and the loop has not been told so.
  };

  void AnnounceSoon(SourceState& state);
  void Announce();

  PodSink& next_;
  const ReleasesByName& releases_;
  std::map<Source, SourceState> sources_;
  Timer announce_;
};

}  // namespace podloop
