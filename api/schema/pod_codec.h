#pragma once

// Pods to and from JSON.

#include <string>

#include "api/pod.h"
#include "api/references.h"
#include "api/schema/manifest.h"

namespace podloop {

struct StaticOrigin {
  std::string node_name;
  Source source = Source::kFile;
  std::string origin;  // The file or URL.
  WallTime seen_at;
};

// Adds the node suffix, the kubernetes.io/config.* annotations and, for a file, the NoExecute toleration. Unless the
// manifest has a UID, it is ManifestHash. Fails only if the name is not valid with the suffix.
Result<PodPtr> MakeStaticPod(const ManifestPod& manifest, const StaticOrigin& from);
// 32 hex digits that depend on the node name and on what the pod asks for: not on the file's name or format, key
// order, spelled-out defaults or a dumped status. It must never change between releases, or an upgrade restarts pods.
std::string ManifestHash(const ManifestPod& manifest, std::string_view node_name);
// The same pod under another UID, kubernetes.io/config.hash included.
PodPtr WithUid(const Pod& pod, PodUid uid);
// The entries of `unsupported` that come from ManifestPod::lost_fields, and the same pod without them.
std::vector<std::string> LostFieldsOf(const Pod& pod);
PodPtr WithoutLostFields(PodPtr pod);

// From the API server, which has validated it. Fails only without a name or a UID that is safe as a folder name.
// Fields that podloop does not know are kept in spec_json.
Result<PodPtr> DecodeApiPod(JsonView object, WallTime seen_at);
Result<DataPtr> DecodeDataObject(JsonView object, DataKind kind);
json::object EncodeDataObject(const DataObject& data);

// The text of a v1 Pod. It parses nothing, so it is cheap enough to poll.
std::string EncodePod(const Pod& pod, const PodStatus* status = nullptr);
// The same with "<redacted>" for env values, HTTP header values and kubectl's last-applied annotation.
json::value EncodeRedactedPod(const Pod& pod, const PodStatus* status = nullptr);

// For checkpoints: LoadPod gives back the same pod, UID, source and origin included.
json::value StorePod(const Pod& pod);
Result<PodPtr> LoadPod(JsonView stored);

}  // namespace podloop
