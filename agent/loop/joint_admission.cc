#include "agent/loop/joint_admission.h"

namespace podloop {

Refusals JudgeTogether(Admission room, std::span<const PodEdit> settled, std::span<const PodEdit> edits) {
  for (const PodEdit& edit : settled) {
    if (edit.from) room.Remove(edit.from->uid);
    if (edit.to) room.Add(edit.to);
  }
  // Those that fit by themselves come first, so that none loses its place to one that cannot go ahead after all.
  std::vector<size_t> hopeful;
  std::vector<size_t> dependent;
  for (size_t at = 0; at < edits.size(); ++at) {
    const auto& [from, to] = edits[at];
    (room.Check(*to, from ? from->uid : PodUid()) ? dependent : hopeful).push_back(at);
  }
  hopeful.insert(hopeful.end(), dependent.begin(), dependent.end());

  // A pod whose edit is refused keeps what it has, which the others may have counted on.
  Refusals refusals(edits.size());
  do {
    Admission after = room;
    for (const size_t at : hopeful) {
      if (edits[at].from) after.Remove(edits[at].from->uid);
    }
    for (const size_t at : hopeful) {
      refusals[at] = after.Check(*edits[at].to);
      if (!refusals[at]) after.Add(edits[at].to);
    }
  } while (std::erase_if(hopeful, [&](size_t at) { return refusals[at].has_value(); }) > 0);
  return refusals;
}

}  // namespace podloop
