#include "agent/releases/source_announcer.h"

namespace podloop {

void SourceAnnouncer::NoteReplace(Source source, bool complete) {
  sources_[source].complete = complete;
  AnnounceSoon(sources_[source]);
}

void SourceAnnouncer::NoteRest(Source source, const Release& release) {
  SourceState& state = sources_[source];
  const bool waits_for_uid = !release.running() && release.State() == ReleaseState::kWaiting;
  if (release.given() || !release.wanted() || waits_for_uid) state.awaited.erase(release.name());
  if (state.owes_complete && state.awaited.empty()) AnnounceSoon(state);
}

void SourceAnnouncer::AnnounceSoon(SourceState& state) {
  state.due = true;
  announce_.Start(0s);
}

void SourceAnnouncer::Announce() {
  for (auto& [source, state] : sources_) {
    if (!std::exchange(state.due, false)) continue;
    std::vector<PodPtr> pods;
    for (const auto& [name, release] : releases_) {
      if (release.given() && release.given()->source == source) pods.push_back(release.given());
    }
    state.owes_complete = state.complete && !state.awaited.empty();
    next_.Replace(source, std::move(pods), state.complete && state.awaited.empty());
  }
}

}  // namespace podloop
