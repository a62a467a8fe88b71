#include "agent/apps/claims/claim_disk.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "agent/sources/mounts.h"
#include "agent/sources/watching.h"
#include "api/schema/formats.h"
#include "base/mount_info.h"
#include "base/mount_sharing.h"
#include "base/text.h"
#include "runtime/spec/pod_paths.h"
#include "runtime/volumes/mounts.h"
#include "runtime/volumes/tree.h"

namespace podloop {
namespace {

constexpr const char* kRecordFile = "/claim.json";
constexpr const char* kRemovedFolder = "/.removed";
constexpr size_t kLongestRecord = 64 << 10;
constexpr size_t kMostGroups = 16;

struct StoredRecord {
  bool exists = false;
  std::optional<ClaimRecord> record;
};

StoredRecord ReadClaimRecord(const std::string& folder) {
  const auto text = ReadFile(folder + kRecordFile, kLongestRecord);
  if (!text) return {.exists = !text.Is(Code::kNotFound)};
  return {true, DecodeClaimRecord(*text)};
}

// For root alone, and sure to last.
Status MakeLastingFolders(const std::string& path) {
  if (PathExists(path)) return {};
  Status status = MakeLastingFolders(ParentOf(path));
  if (status) status = MakeFolders(path, 0700);
  return status ? SyncFolder(ParentOf(path)) : status;
}

Status WriteClaimRecord(const std::string& folder, const ClaimRecord& record) {
  const Status made = MakeLastingFolders(folder);
  return made ? WriteFileDurably(folder + kRecordFile, EncodeClaimRecord(record), 0600) : made;
}

// The data is open to all, so the way to it must not be, even where the operator has made the folder.
Status CloseToOthers(const std::string& folder) {
  struct stat info{};
  if (stat(folder.c_str(), &info) != 0) return SystemError(folder, errno);
  if ((info.st_mode & 077) == 0 || chmod(folder.c_str(), 0700) == 0) return {};
  return SystemError("chmod " + folder, errno);
}

Result<std::vector<std::string>> NamesIn(const std::string& folder, Syntax syntax) {
  auto names = ListFolder(folder);
  if (!names && (names.Is(Code::kNotFound) || names.error().system_number == ENOTDIR))
    return std::vector<std::string>();
  if (names) std::erase_if(*names, [&](const std::string& name) { return !Matches(syntax, name); });
  return names;
}

}  // namespace

ClaimPlaces PlacesOfClaims(const PathSettings& paths) {
  // `kubeadm reset` empties the kubelet's usual folder, and so do the many recipes for starting afresh.
  const bool is_usual = WithoutTrailingSlashes(paths.root_dir) == PathSettings().root_dir;
  return {.claims = is_usual ? "/var/lib/podloop/claims" : paths.root_dir + "/podloop-claims",
          .copies = StateFolder(paths) + "/known-claims"};
}

Result<std::vector<ClaimSpec>> FindClaims(const ClaimPlaces& places) {
  std::set<std::pair<std::string, std::string>> found;
  for (const std::string& top : {places.claims, places.copies}) {
    const auto namespaces = NamesIn(top, Syntax::kDnsLabel);
    if (!namespaces) return namespaces.error();
    for (const std::string& ns : *namespaces) {
      const auto names = NamesIn(fmt::format("{}/{}", top, ns), Syntax::kDnsSubdomain);
      if (!names) return names.error();
      for (const std::string& name : *names) found.emplace(ns, name);
    }
  }
  std::vector<ClaimSpec> claims;
  claims.reserve(found.size());
  for (const auto& [ns, name] : found) claims.push_back({ns, name});
  return claims;
}

Status SweepRemovedClaims(const ClaimPlaces& places) {
  const std::string removed = places.claims + kRemovedFolder;
  const auto names = NamesIn(removed, Syntax::kAny);
  if (!names) return names.error();
  if (names->empty()) return {};
  // Or a power cut could bring a claim back with a part of its data.
  Status status = SyncFolder(removed);
  if (!status) return status;
  for (const std::string& name : *names) {
    const Status gone = RemoveTree(fmt::format("{}/{}", removed, name));
    if (status) status = gone;
  }
  return status;
}

struct ClaimOnDisk::Found {
  StoredRecord beside;
  StoredRecord copy;
  bool has_entry = false;  // Something has the data folder's name,
  bool has_data = false;   // and it is or leads to a folder.
  bool on_mount = false;
  int64_t group = 0;

  bool exists() const { return has_entry || beside.exists || copy.exists; }
  ClaimRecord record() const { return beside.record.value_or(copy.record.value_or(ClaimRecord())); }
};

Result<ClaimOnDisk> ClaimOnDisk::At(ClaimPlaces places, std::string ns, std::string name) {
  if (!Matches(Syntax::kDnsLabel, ns) || !Matches(Syntax::kDnsSubdomain, name) || ns.empty() || name.empty()) {
    return Error{fmt::format("\"{}/{}\" cannot be a claim's name", Printable(ns), Printable(name)), Code::kInvalid};
  }
  ClaimOnDisk claim;
  claim.places_ = std::move(places);
  claim.ns_ = std::move(ns);
  claim.name_ = std::move(name);
  return claim;
}

Result<ClaimOnDisk::Found> ClaimOnDisk::Find() const {
  Found found{.beside = ReadClaimRecord(Folder()), .copy = ReadClaimRecord(CopyFolder())};
  const std::string data = DataFolder();
  struct stat info{};
  found.has_entry = lstat(data.c_str(), &info) == 0;
  if (!found.has_entry && errno != ENOENT) return SystemError(data, errno);
  found.has_data = stat(data.c_str(), &info) == 0 && S_ISDIR(info.st_mode);
  found.on_mount = found.has_data && IsMountPoint(ResolvedPath(data));
  found.group = info.st_gid;
  return found;
}

Error ClaimOnDisk::NoSuchClaim() const { return {"there is no claim " + FullName(), Code::kNotFound}; }

Status ClaimOnDisk::CheckData(const Found& found) const {
  if (!found.has_data) {
    return Error{
        fmt::format("the data of claim {0} is missing from {1}; mount its disk or restore it, or to start with "
                    "an empty volume run: mkdir -p -m 777 {1}",
                    FullName(), DataFolder()),
        Code::kUnavailable};
  }
  if (found.on_mount || !found.record().on_mount || PathExists(fmt::format("{}/{}", Folder(), kNoMountFile))) return {};
  return Error{WithNoMountAdvice(NotMounted(DataFolder()), Folder()), Code::kUnavailable};
}

Status ClaimOnDisk::MakeData() const {
  const std::vector<std::string> trail = WalkTrail(Folder(), [](const std::string&, const std::string&) {});
  const std::string point =
      trail.empty() ? "" : MountCheck(std::nullopt, places_.claims).AwaitedByFstab(trail.back(), places_.fstab);
  if (!point.empty()) {
    return Error{WithNoMountAdvice(fmt::format("{} is in {} but not mounted", point, places_.fstab), places_.claims),
                 Code::kUnavailable};
  }
  // Its mode is set once, before it has its name: from then on it is the application's.
  const std::string draft = DataFolder() + ".new";
  Status status = MakeLastingFolders(draft);
  if (status) status = CloseToOthers(places_.claims);
  if (status && chmod(draft.c_str(), 0777) != 0) status = SystemError("chmod " + draft, errno);
  if (status) status = SyncFolder(draft);
  if (status && rename(draft.c_str(), DataFolder().c_str()) != 0) status = SystemError("make " + DataFolder(), errno);
  return status ? SyncFolder(Folder()) : status;
}

// Writes only what has changed.
Status ClaimOnDisk::Note(const Found& found, ClaimRecord record) const {
  record.on_mount = found.on_mount;
  Status status = CloseToOthers(places_.claims);
  if (status && found.beside.record != record) status = WriteClaimRecord(Folder(), record);
  if (status && found.copy.record != record) status = WriteClaimRecord(CopyFolder(), record);
  // It has been heeded, and must not count for a later mount.
  if (status) unlink(fmt::format("{}/{}", Folder(), kNoMountFile).c_str());
  return status;
}

Result<ClaimReport> ClaimOnDisk::Inspect() const {
  const auto found = Find();
  if (!found) return found.error();
  if (!found->exists()) return NoSuchClaim();
  const ClaimRecord record = found->record();
  const Status usable = CheckData(*found);
  return ClaimReport{.claim = {ns_, name_, record.requested_bytes},
                     .app = record.app,
                     .path = DataFolder(),
                     .created_at = record.created_at,
                     .problem = usable ? "" : usable.error().message};
}

Status ClaimOnDisk::Provide(const std::string& app, int64_t requested_bytes, WallTime now) const {
  const auto found = Find();
  if (!found) return found.error();
  if (Status there = found->exists() ? CheckData(*found) : MakeData(); !there) return there;
  ClaimRecord record = found->record();
  record.app = app;
  record.requested_bytes = requested_bytes;
  if (record.created_at == WallTime()) record.created_at = WholeSeconds(now);
  return Note(*found, std::move(record));
}

Result<BoundVolume> ClaimOnDisk::Bind(const std::optional<ClaimWriter>& writer) const {
  const auto found = Find();
  if (!found) return found.error();
  if (!found->exists()) return NoSuchClaim();
  if (Status usable = CheckData(*found); !usable) return usable.error();

  BoundVolume volume{.host_path = {DataFolder(), HostPathType::kDirectory}, .selinux_relabel = true};
  ClaimRecord record = found->record();
  if (writer && record.users.size() < 2) record.users.insert(writer->user);
  const std::optional<int64_t> fs_group = writer ? writer->fs_group : std::nullopt;
  if (fs_group && !record.groups.contains(*fs_group)) {
    // Once, and not for each pod, which would open up again what the application has closed.
    if (Status given = GiveTreeToGroup(DataFolder(), *fs_group, 0660); !given) return given.error();
    if (record.groups.size() == kMostGroups) record.groups.erase(record.groups.begin());
    record.groups.insert(*fs_group);
  } else if (fs_group) {
    // Another user's files may be closed to the group, or another fsGroup has had it since. The host gives it back once
    // for each pod, so two cannot fight over it.
    volume.honours_fs_group =
        record.users.size() > 1 || (found->group != *fs_group && record.groups.contains(found->group));
  }
  // A full disk must not keep a pod from its data, or nothing could make room.
  std::ignore = Note(*found, std::move(record));
  return volume;
}

Status ClaimOnDisk::CheckRemovable() const {
  for (const std::string& path : {Folder(), DataFolder()}) {
    std::error_code absent;
    if (!std::filesystem::is_symlink(path, absent)) continue;
    return Error{fmt::format("{} is a link, and its target is left alone; remove the link first", path), Code::kDenied};
  }
  const auto table = ReadFile("/proc/self/mountinfo");
  if (!table) return table.error();
  const std::string inside = ResolvedPath(Folder()) + "/";
  for (const MountInfo& mount : ParseMountInfo(*table)) {
    if (!(mount.point + "/").starts_with(inside)) continue;
    return Error{fmt::format("{} is a mount point, and is left alone; unmount it first", Printable(mount.point)),
                 Code::kDenied};
  }
  return {};
}

Status ClaimOnDisk::Remove() const {
  const auto found = Find();
  if (!found) return found.error();
  if (!found->exists()) return NoSuchClaim();
  if (Status removable = CheckRemovable(); !removable) return removable;

  // The copy goes first: after a power cut the claim is whole or gone, and not missing.
  Status status = RemoveTree(CopyFolder());
  if (status && found->copy.exists) status = SyncFolder(ParentOf(CopyFolder()));
  if (!status || !PathExists(Folder())) return status;
  const std::string removed = places_.claims + kRemovedFolder;
  if (status = MakeLastingFolders(removed); !status) return status;
  // No other folder that is there can have its inode.
  const std::string grave = fmt::format("{}/{:016x}", removed, IdentityOf(Folder()));
  if (rename(Folder().c_str(), grave.c_str()) != 0) return SystemError("remove " + Folder(), errno);
  return SyncFolder(ParentOf(Folder()));
}

}  // namespace podloop
