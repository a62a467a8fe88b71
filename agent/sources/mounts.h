#pragma once

// A folder whose disk is not mounted yet looks like one whose manifests were removed or replaced. So podloop remembers
// the mounts on the way to the manifests, and reads nothing that lies where one of them belongs.

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/json.h"

namespace podloop {

// Made or touched in the manifest folder, it says that what is there now is to be used.
inline constexpr std::string_view kNoMountFile = ".podloop-no-mount";
std::string NotMounted(const std::string& point);
// Adds how to make kNoMountFile in `folder`.
std::string WithNoMountAdvice(const std::string& problem, const std::string& folder);

struct KnownMounts {
  std::map<std::string, uint64_t> points;  // With the identity of what was mounted there.
  // The change times of the kNoMountFile that have been heeded. One that is left under a later mount does not count.
  std::set<int64_t> heeded;
  bool operator==(const KnownMounts&) const = default;
};
json::value StoreMounts(const KnownMounts& mounts);
KnownMounts LoadMounts(JsonView stored);

// What stays the same when a file or folder is renamed, and differs for a new one on the same inode; 0 if it is absent.
uint64_t IdentityOf(const std::string& path);

// For one scan. It blocks.
class MountCheck {
 public:
  MountCheck(std::optional<KnownMounts> known, const std::string& folder);

  // `trail` is each place on the way to a path. Gives the one that lacks its mount; empty if none does.
  std::string Follow(const std::vector<std::string>& trail);
  // The same by a second look, for an unmount during the scan.
  std::string FollowAgain(const std::vector<std::string>& trail) const;
  // The mount point at or above `folder` that `fstab` mounts at boot and that has nothing mounted on it; or empty.
  std::string AwaitedByFstab(const std::string& folder, const std::string& fstab) const;
  // A mount point so far that holds something else than before; empty if there is none.
  const std::string& new_mount() const { return new_mount_; }
  bool is_told_anew() const { return told_anew_; }
  // After a scan of everything, a mount that was on no trail is forgotten.
  KnownMounts Outcome(bool scanned_all) const;

 private:
  bool has_history_;
  KnownMounts known_;
  bool told_ = false;  // kNoMountFile is there.
  bool told_anew_ = false;
  std::map<std::string, bool> awaited_;  // For each place that has been looked at.
  std::map<std::string, uint64_t> seen_;
  std::string new_mount_;
};

}  // namespace podloop
