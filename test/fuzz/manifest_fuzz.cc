#include "api/schema/pod_codec.h"
#include "test/fuzz/fuzz.h"

void podloop::FuzzOne(std::string_view input) {
  for (const ManifestPod& manifest : ReadManifest(input, "f").pods) {
    const Manifest again = ReadManifest(json::serialize(manifest.object), "f");
    Require(again.pods.size() == 1 && again.pods[0].object == manifest.object, "defaulting twice changes nothing");
    const Result<PodPtr> pod = MakeStaticPod(manifest, {.node_name = "node"});
    if (!pod) continue;
    const Result<PodPtr> loaded = LoadPod(StorePod(**pod));
    Require(loaded && EncodePod(**loaded) == EncodePod(**pod), "a stored pod comes back the same");
  }
  // Nothing checks a pod from the API server before it is decoded.
  for (const Document& document : ReadDocuments(input, "f").documents) {
    const Result<PodPtr> pod = DecodeApiPod(document.value, WallTime());
    Require(!pod || EncodeRedactedPod(**pod).is_object(), "a decoded pod can be encoded");
  }
}
