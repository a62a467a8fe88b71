#include "agent/sources/manifest_images.h"

namespace podloop {

std::optional<std::vector<std::string>> WithManifestImages(std::vector<std::string> others,
                                                           std::initializer_list<const ManifestStore*> stores) {
  for (const ManifestStore* store : stores) {
    if (store == nullptr) continue;
    if (!store->has_published()) return std::nullopt;
    for (const std::string& image : store->catalogue().Images()) others.push_back(image);
  }
  return others;
}

}  // namespace podloop
