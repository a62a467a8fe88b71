#pragma once

// How a pod's ledger and its revisions' manifests are kept. A `name` is namespace/name.

#include "agent/releases/ledger.h"
#include "agent/releases/parts.h"

namespace podloop {

// A ledger is stored with the running revision's manifest, so that one write changes both.
inline constexpr CheckpointKind kLedgers{"releases", 1};
// The manifests of the revisions that have stopped running.
inline constexpr CheckpointKind kManifests{"revisions", 1};

struct StoredRelease {
  Ledger ledger;
  PodPtr running;  // Null exactly when the ledger has no running revision.
};
json::value StoreRelease(const Ledger& ledger, const PodPtr& running);
StoredRelease LoadRelease(JsonView stored);

std::string ManifestRecord(std::string_view name, int number);
// kNotFound if it is lost for good.
Task<Result<PodPtr>> LoadManifest(Checkpoints& checkpoints, std::string name, int number);

// Those of `ids` that are still here while the pod's tags name, or may be pulled as, something else.
Task<StringMap> ImagesToPin(ReleaseParts& parts, PodPtr pod, StringMap ids);
PodPtr WithImages(PodPtr pod, const StringMap& ids);

}  // namespace podloop
