#include "agent/sources/mounts.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <mntent.h>
#include <sys/stat.h>

#include <climits>
#include <filesystem>
#include <memory>

#include "base/text.h"

namespace podloop {
namespace {

std::optional<struct statx> LookUp(const std::string& path) {
  struct statx info{};
  if (statx(AT_FDCWD, path.c_str(), 0, STATX_BASIC_STATS | STATX_BTIME, &info) != 0) return std::nullopt;
  return info;
}

bool IsMountPoint(const struct statx& info) { return (info.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0; }

int64_t Nanoseconds(const statx_timestamp& time) {
  return static_cast<int64_t>(static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec);
}

// A device's number can change at each boot, so it is no part of this.
uint64_t Identify(const struct statx& info) {
  const bool has_birth = (info.stx_mask & STATX_BTIME) != 0;
  const int64_t time = has_birth                ? Nanoseconds(info.stx_btime)
                       : S_ISDIR(info.stx_mode) ? 0
                                                : Nanoseconds(info.stx_mtime);
  return Fingerprint(fmt::format("{} {}", info.stx_ino, time));
}

}  // namespace

std::string NotMounted(const std::string& point) { return point + " was a mount point and is not mounted"; }

std::string WithNoMountAdvice(const std::string& problem, const std::string& folder) {
  return fmt::format("{} (if that is meant, run: touch {}/{})", problem, folder, kNoMountFile);
}

json::value StoreMounts(const KnownMounts& mounts) {
  json::object points;
  for (const auto& [point, identity] : mounts.points) points[point] = std::to_string(identity);
  json::array heeded;
  for (const int64_t time : mounts.heeded) heeded.emplace_back(time);
  return json::object{{"points", std::move(points)}, {"heeded", std::move(heeded)}};
}

KnownMounts LoadMounts(JsonView stored) {
  KnownMounts mounts;
  for (const auto& [point, identity] : stored["points"].Map()) {
    mounts.points[point] = ParseNumber<uint64_t>(identity).value_or(0);
  }
  for (const JsonView time : stored["heeded"].Items()) mounts.heeded.insert(time.Int());
  return mounts;
}

uint64_t IdentityOf(const std::string& path) {
  const auto info = LookUp(path);
  return info ? Identify(*info) : 0;
}

MountCheck::MountCheck(std::optional<KnownMounts> known, const std::string& folder)
    : has_history_(known.has_value()), known_(std::move(known).value_or(KnownMounts())) {
  const auto word = LookUp(fmt::format("{}/{}", folder, kNoMountFile));
  told_ = word.has_value();
  told_anew_ = word && known_.heeded.insert(Nanoseconds(word->stx_ctime)).second;
  if (told_anew_) known_.points.clear();
}

std::string MountCheck::Follow(const std::vector<std::string>& trail) {
  for (const std::string& place : trail) {
    const auto [awaited, fresh] = awaited_.try_emplace(place, false);
    if (const auto info = fresh ? LookUp(place) : std::nullopt) {
      const auto known = known_.points.find(place);
      // A folder that was mounted on itself, as systemd's sandboxing does, is the same without the mount.
      const bool same = known != known_.points.end() && known->second == Identify(*info);
      if (IsMountPoint(*info)) {
        seen_[place] = Identify(*info);
        if (!same && has_history_ && !told_anew_) new_mount_ = place;
      } else if (known != known_.points.end() && !same) {
        seen_.insert(*known);
        awaited->second = true;
      }
    }
    if (awaited->second) return place;
  }
  return "";
}

std::string MountCheck::FollowAgain(const std::vector<std::string>& trail) const {
  for (const std::string& place : trail) {
    if (!seen_.contains(place)) continue;
    if (const auto info = LookUp(place); !info || !IsMountPoint(*info)) return place;
  }
  return "";
}

std::string MountCheck::AwaitedByFstab(const std::string& folder, const std::string& fstab) const {
  if (told_) return "";
  std::error_code error;
  const std::string inside = std::filesystem::canonical(folder, error).native() + "/";
  const std::unique_ptr<FILE, int (*)(FILE*)> table(setmntent(fstab.c_str(), "re"), endmntent);
  mntent entry{};
  char line[PATH_MAX];
  while (table && getmntent_r(table.get(), &entry, line, sizeof line) != nullptr) {
    // By name alone, since a look at the other mount points could hang on a dead server.
    std::string point = entry.mnt_dir;
    if (!point.ends_with('/')) point += '/';
    if (point == "/" || !inside.starts_with(point) || hasmntopt(&entry, "noauto") != nullptr) continue;
    const auto info = LookUp(point);
    if (info && (info->stx_attributes_mask & STATX_ATTR_MOUNT_ROOT) != 0 && !IsMountPoint(*info)) return entry.mnt_dir;
  }
  return "";
}

KnownMounts MountCheck::Outcome(bool scanned_all) const {
  KnownMounts outcome{seen_, known_.heeded};
  if (!scanned_all) outcome.points.insert(known_.points.begin(), known_.points.end());
  return outcome;
}

}  // namespace podloop
