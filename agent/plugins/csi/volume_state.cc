#include "agent/plugins/csi/volume_state.h"

namespace podloop::csi {
namespace {

constexpr Duration kFirstRetry = 500ms;
constexpr int kMostDoublings = 6;

std::optional<Step::Kind> WorkFor(const Publication& publication) {
  using enum Step::Kind;
  if (publication.demand == Demand::kUnwanted)
    return publication.presence == Presence::kAbsent ? kForgetTarget : kUnpublish;
  if (publication.demand == Demand::kWanted && publication.presence != Presence::kPresent) return kPublish;
  return std::nullopt;
}

}  // namespace

void Retry::Failed(Error error, TimePoint now) {
  failure = std::move(error);
  not_before = now + kFirstRetry * (1 << std::min(failures++, kMostDoublings));
}

Step NextStep(const VolumeState& state, TimePoint now) {
  using enum Step::Kind;
  if (state.publications.empty()) {
    if (state.staging == Presence::kAbsent) return {kEnd};
    return now >= state.unstaging.not_before ? Step{kUnstage} : Step{.until = state.unstaging.not_before};
  }
  // Whichever has been due longest goes first, so one that keeps failing starves no other. Of two that have not failed
  // a pod that leaves goes first, since some drivers publish a volume to one pod at a time.
  Step step;
  std::optional<std::pair<TimePoint, bool>> best;
  for (const auto& [target, publication] : state.publications) {
    const std::optional<Step::Kind> kind = WorkFor(publication);
    const std::pair rank(publication.retry.not_before, kind == kPublish);
    if (!kind || (best && *best <= rank)) continue;
    best = rank;
    step = {*kind, target};
  }
  if (best && best->first <= now) return step;
  for (const auto& [target, publication] : state.publications) {
    if (publication.refresh_due && !WorkFor(publication)) return {kRefresh, target};
  }
  return {.until = best ? std::optional(best->first) : std::nullopt};
}

}  // namespace podloop::csi
