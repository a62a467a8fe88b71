#pragma once

#include <optional>

#include "agent/sources/manifest_store.h"

namespace podloop {

// `others` plus every image that the manifests of `stores` name, valid or not. Nothing until each store has been read
// or found unreadable. A null store is a source that is not configured.
std::optional<std::vector<std::string>> WithManifestImages(std::vector<std::string> others,
                                                           std::initializer_list<const ManifestStore*> stores);

}  // namespace podloop
