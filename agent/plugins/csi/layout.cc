#include "agent/plugins/csi/layout.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "base/net/sha256.h"

namespace podloop::csi {

bool IsDriverName(std::string_view name) {
  constexpr size_t kLongest = 63;
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0; };
  return !name.empty() && name.size() <= kLongest && is_plain(name.front()) && is_plain(name.back()) &&
         std::ranges::all_of(name, [&](char c) { return is_plain(c) || c == '.' || c == '-' || c == '_'; });
}

std::string UniqueName(const VolumeId& id) { return fmt::format("{}{}^{}", kUniqueNamePrefix, id.driver, id.handle); }

std::string AttachmentName(const VolumeId& id, const std::string& node) {
  return "csi-" + Sha256Hex(id.handle + id.driver + node);
}

std::string InlineHandle(const Target& target) { return "csi-" + Sha256Hex(target.pod.value + target.name); }

std::string Layout::StagingPath(const NodeVolume& volume) const {
  return volume.mode == Mode::kBlock ? Devices() + "/staging/" + volume.block_name
                                     : RecordFolder(volume) + "/globalmount";
}

std::string Layout::RecordFolder(const NodeVolume& volume) const {
  if (volume.mode == Mode::kBlock) return fmt::format("{}/{}/data", Devices(), volume.block_name);
  return fmt::format("{}/{}/{}", Plugin(), volume.id.driver, Sha256Hex(volume.id.handle));
}

std::string Layout::TargetPath(Mode mode, const Target& target) const {
  if (mode == Mode::kBlock) return fmt::format("{}/publish/{}/{}", Devices(), target.name, target.pod.value);
  return fmt::format("{}/{}/mount", MountsOf(target.pod), target.name);
}

std::string Layout::PodPath(Mode mode, const Target& target) const {
  return mode == Mode::kBlock ? LinksOf(target.pod) + "/" + target.name : TargetPath(mode, target);
}

std::string Layout::HoldPath(const Target& target) const {
  return fmt::format("{}/{}/dev/{}", Devices(), target.name, target.pod.value);
}

}  // namespace podloop::csi
