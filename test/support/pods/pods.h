#pragma once

#include <stdexcept>

#include "api/schema/pod_codec.h"

namespace podloop {

// The first pod of a manifest as a static pod of the node "node". Throws if the manifest is not valid.
inline PodPtr PodFromYaml(std::string_view text, Source source = Source::kFile) {
  const Manifest manifest = ReadManifest(text, "test.yaml");
  for (const Problem& problem : manifest.problems) {
    if (problem.severity == Severity::kError) throw std::invalid_argument(Describe(problem));
  }
  return *MakeStaticPod(manifest.pods.at(0), {.node_name = "node", .source = source, .origin = "test.yaml"});
}

}  // namespace podloop
