#include "agent/sources/scan.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <system_error>

#include "agent/sources/stray.h"
#include "base/files.h"
#include "base/text.h"

namespace podloop {
namespace {

std::string ErrorText(int number) { return std::generic_category().message(number); }

bool MayBeManifest(const Sighting& sighting) {
  if (sighting.kind == Sighting::Kind::kAbsent || sighting.kind == Sighting::Kind::kSkipped) return false;
  return !sighting.reading || !sighting.reading->findings.stray;
}

Sighting CannotRead(const std::string& path, std::string why) {
  return {.kind = Sighting::Kind::kRead, .reading = std::make_unique<FileReading>(Unreadable(path, std::move(why)))};
}

class Scanner {
 public:
  Scanner(const ScanRequest& request, int inotify)
      : request_(request), inotify_(inotify), folder_(FolderOf(request)), mounts_(request.mounts, folder_) {}

  ScanResult Run() {
    const std::vector<std::string> trail = HookTrail(request_.root);
    std::string awaited = mounts_.Follow(trail);
    const std::string new_mount = mounts_.new_mount();
    result_.needs_listing = !request_.list && awaited.empty() && (mounts_.is_told_anew() || !new_mount.empty());
    if (awaited.empty() && !result_.needs_listing) {
      LookAtRoot();
      awaited = mounts_.FollowAgain(trail);
    }
    if (!awaited.empty()) {
      AwaitMount(NotMounted(awaited));
    } else if (request_.list && result_.problem.empty()) {
      DoubtWhatIsMissing(new_mount);
    }
    result_.mounts = mounts_.Outcome(request_.list);
    return std::move(result_);
  }

 private:
  static std::string FolderOf(const ScanRequest& request) {
    return request.root_was_file ? ParentOf(request.root) : request.root;
  }

  std::string WithWayOut(const std::string& problem) const { return WithNoMountAdvice(problem, folder_); }

  void AwaitMount(const std::string& problem) {
    result_.problem = WithWayOut(problem);
    result_.awaits_mount = true;
  }

  void DoubtWhatIsMissing(const std::string& new_mount) {
    bool any_in_use = false;
    for (const auto& [path, hint] : request_.paths) {
      if (hint.in_use && MayBeManifest(result_.files[path])) return;
      any_in_use = any_in_use || hint.in_use;
    }
    if (!any_in_use && request_.mounts) return;
    const auto holds_manifest = [](const auto& entry) { return MayBeManifest(entry.second); };
    if (const std::string point = mounts_.AwaitedByFstab(folder_, request_.fstab); !point.empty()) {
      AwaitMount(fmt::format("{} is in {} but not mounted", point, request_.fstab));
    } else if (!new_mount.empty() && std::ranges::none_of(result_.files, holds_manifest)) {
      AwaitMount(fmt::format("what is now mounted on {} holds no manifest", new_mount));
    }
  }

  void LookAtRoot() {
    const std::string& root = request_.root;
    struct stat info{};
    const int failure = stat(root.c_str(), &info) == 0 ? 0 : errno;
    // A single file may be removed like any other. A folder that is not there may only be unmounted.
    if (failure != 0 && !(failure == ENOENT && request_.root_was_file && PathExists(ParentOf(root)))) {
      result_.problem = ErrorText(failure);
    } else if (failure == 0 && S_ISDIR(info.st_mode)) {
      LookAtFolder();
    } else if (request_.root_held_files) {
      result_.problem = "it is no longer a folder";
    } else {
      for (const auto& [path, hint] : request_.paths) result_.files[path] = {};
      result_.files[root] = LookAt(root);
    }
  }

  void LookAtFolder() {
    const std::string prefix = request_.root + "/";
    result_.folder_watch = Watch(request_.root, kEntryEvents | IN_MODIFY);
    for (const auto& [path, hint] : request_.paths) result_.files[path] = {};
    if (request_.list) {
      const auto names = ListFolder(request_.root);
      if (!names) {
        result_.problem = names.error().message;
        return;
      }
      for (const std::string& name : *names) result_.files[prefix + name] = {};
    }
    for (auto& [path, sighting] : result_.files) {
      if (!path.starts_with(prefix) || path.find('/', prefix.size()) != std::string::npos) continue;
      if (const std::string_view reason = SkipReason(path.substr(prefix.size())); reason.empty()) {
        sighting = LookAt(path);
      } else if (struct stat info{}; lstat(path.c_str(), &info) == 0) {
        sighting = {Sighting::Kind::kSkipped, std::string(reason)};
      }
    }
  }

  Sighting LookAt(const std::string& path) {
    Sighting sighting = LookAtContents(path);
    if (sighting.reading) sighting.reading->contents.identity = IdentityOf(path);
    if (sighting.kind == Sighting::Kind::kWriting) sighting.identity = IdentityOf(path);
    return sighting;
  }

  Sighting LookAtContents(const std::string& path) {
    const auto known = request_.paths.find(path);
    ScanRequest::Hint hint = known == request_.paths.end() ? ScanRequest::Hint() : known->second;
    struct stat info{};
    if (lstat(path.c_str(), &info) != 0) return errno == ENOENT ? Sighting() : CannotRead(path, ErrorText(errno));
    // No close follows the making of a link.
    if (S_ISLNK(info.st_mode) || info.st_nlink > 1) hint.maybe_writing = false;
    if (S_ISLNK(info.st_mode)) {
      const std::string awaited = mounts_.Follow(HookTrail(path));
      if (!awaited.empty()) return CannotRead(path, WithWayOut(NotMounted(awaited)));
      if (stat(path.c_str(), &info) != 0) return CannotRead(path, "the link leads nowhere: " + ErrorText(errno));
    }
    if (S_ISDIR(info.st_mode)) return {Sighting::Kind::kSkipped, "folder"};
    if (!S_ISREG(info.st_mode)) return {Sighting::Kind::kSkipped, "not a regular file"};
    if (hint.stamp == StampOf(info)) return {.kind = Sighting::Kind::kUnchanged, .stamp = hint.stamp};
    if (info.st_size == 0 && !hint.accept_empty) return {Sighting::Kind::kWriting};
    if (std::cmp_greater(info.st_size, kMaxFileBytes)) {
      return CannotRead(path, fmt::format("it is larger than the limit of {} MiB", kMaxFileBytes >> 20));
    }
    return Read(path, StampOf(info), hint.maybe_writing);
  }

  Sighting Read(const std::string& path, const FileStamp& stamp, bool maybe_writing) const {
    const auto file = OpenFile(path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (file && HasWriter(file->get()).value_or(maybe_writing)) return {Sighting::Kind::kWriting};
    const auto bytes = file ? ReadFile(path, kMaxFileBytes) : file.error();
    struct stat after{};
    if (stat(path.c_str(), &after) != 0 || StampOf(after) != stamp) return {Sighting::Kind::kWriting};
    if (!bytes) return CannotRead(path, bytes.error().message);
    if (HasWriter(file->get()).value_or(false)) return {Sighting::Kind::kWriting};
    StaticOrigin from = request_.from;
    from.origin = path;
    auto reading = std::make_unique<FileReading>(ReadContents(*bytes, from));
    reading->findings.stray = path != request_.root && reading->contents.objects.empty() && IsStray(path, *bytes);
    return {Sighting::Kind::kRead, "", stamp, std::move(reading)};
  }

  std::vector<std::string> HookTrail(const std::string& path) {
    return WalkTrail(path, [&](const std::string& folder, const std::string& name) {
      if (const int watch = Watch(folder, kEntryEvents); watch >= 0) result_.hooks.insert({watch, name, path});
    });
  }

  int Watch(const std::string& folder, uint32_t events) {
    return WatchFolder(inotify_, folder, events, result_.watch_problem);
  }

  const ScanRequest& request_;
  int inotify_;
  std::string folder_;  // The root, or the folder that it lies in if it is a file.
  MountCheck mounts_;
  ScanResult result_;
};

}  // namespace

ScanResult Scan(const ScanRequest& request, int inotify) { return Scanner(request, inotify).Run(); }

}  // namespace podloop
