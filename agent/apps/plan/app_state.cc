#include "agent/apps/plan/app_state.h"

#include <algorithm>

#include "base/assert.h"

namespace podloop::apps {

const AppRevision* AppState::Find(int number) const {
  const auto found = std::ranges::find(revisions, number, &AppRevision::number);
  return found == revisions.end() ? nullptr : &*found;
}

AppRevision& AppState::At(int number) {
  const auto found = std::ranges::find(revisions, number, &AppRevision::number);
  PODLOOP_ASSERT(found != revisions.end(), "a revision in use has left the history");
  return *found;
}

const AppPod* AppState::FindPod(const PodUid& uid) const {
  const auto found = std::ranges::find(pods, uid, &AppPod::uid);
  return found == pods.end() ? nullptr : &*found;
}

std::set<int> AppState::LiveRevisions() const {
  std::set<int> numbers{next, running, whole};
  numbers.erase(0);
  return numbers;
}

std::set<int> AppState::RevisionsInUse() const {
  std::set<int> numbers = LiveRevisions();
  for (const AppPod& pod : pods) numbers.insert(pod.revision);
  for (const JobRun& run : runs) {
    if (run.scheduled && run.IsOpen()) numbers.insert(run.revision);
  }
  return numbers;
}

}  // namespace podloop::apps
