#pragma once

// Whether an earlier revision can run again, and in what form. The references must outlive the tasks.

#include "agent/releases/parts.h"
#include "agent/releases/release_record.h"

namespace podloop {

// Fails while another pod has this one's UID.
using UidCheck = std::function<Status(const Pod&)>;

struct RestoredPod {
  PodPtr pod;
  StringMap pinned_images;  // As in Ledger. `pod` has them already.
};

// Whether a revert of `version` would have a revision to go to.
Task<bool> HasRevertTarget(ReleaseRecord& record, PodVersion version);

// Revision `number`, with the images that it was Ready with. kNotFound if its manifest is lost, and kInvalid if it must
// not or could not start. `automatic` is for a revert, as against a rollback on request.
Task<Result<RestoredPod>> LoadToRunAgain(ReleaseParts& parts, ReleaseRecord& record, UidCheck check_uid, int number,
                                         bool automatic);

}  // namespace podloop
