#include "agent/apps/folder/looks.h"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>

#include "agent/apps/folder/app_tree.h"
#include "agent/apps/folder/rsync_work.h"
#include "base/text.h"

namespace podloop {
namespace {

constexpr int kTriesAtOnce = 3;

bool IsFolderOrLink(const std::string& path) {
  struct stat info{};
  return lstat(path.c_str(), &info) == 0 && (S_ISDIR(info.st_mode) || S_ISLNK(info.st_mode));
}

// Empty unless /etc/fstab has yet to mount something on `trail`.
std::string DoubtByFstab(const MountCheck& mounts, const std::vector<std::string>& trail, const AppsPlace& place) {
  const std::string point = trail.empty() ? "" : mounts.AwaitedByFstab(trail.back(), place.fstab);
  return point.empty() ? "" : fmt::format("{} is in {} but not mounted", point, place.fstab);
}

uint64_t DigestOf(std::span<const AppFile> files) {
  uint64_t digest = 0;
  for (const AppFile& file : files) digest = (digest * 31 + Fingerprint(file.path)) * 31 + Fingerprint(file.bytes);
  return digest;
}

class AppLooker {
 public:
  AppLooker(const AppLookRequest& request, FolderHooks& hooks)
      : request_(request),
        root_(request.place.root),
        folder_(root_ + "/" + request.name),
        hooks_(hooks),
        mounts_(request.place.mounts, root_) {}

  AppLook Run() {
    look_.mounts = request_.place.mounts;
    trail_ = hooks_.AddTrail(folder_);
    look_.exists = IsFolderOrLink(folder_);
    Status status = Pass(trail_);
    if (!look_.exists && !request_.known) {
      look_.kind = AppLook::Kind::kGone;
      look_.awaits_mount = false;
      return std::move(look_);
    }
    if (status) status = LookInside();
    // An unmount during the look makes all that it saw untrue.
    if (const std::string lost = mounts_.FollowAgain(passed_); !lost.empty()) status = Await(NotMounted(lost));
    if (!status) {
      look_.kind = AppLook::Kind::kError;
      look_.problem = status.error().message;
      look_.reading.reset();
      look_.filled.reset();
      // An error in a file shows only once the folder is read, so it leaves the stamp as it was.
      if (!has_stamp_) look_.stamp = Fingerprint(look_.problem);
    }
    // A new mount is not taken on until it has shown manifests, or it would lift its own doubt.
    if (!look_.awaits_mount && (mounts_.new_mount().empty() || has_manifests_)) {
      look_.mounts = mounts_.Outcome(has_stamp_);
    }
    return std::move(look_);
  }

  bool changed_meanwhile() const { return changed_meanwhile_; }

 private:
  Status LookInside() {
    if (look_.exists && !request_.refusal.empty()) return Error{request_.refusal};
    const auto tree = Walk();
    if (!tree) return tree.error();
    look_.stamp = tree->stamp;
    has_stamp_ = true;
    has_manifests_ = std::ranges::count(tree->files, AppFileRole::kManifest, &AppTree::File::role) > 0;
    if (Status sure = Doubt(); !sure) return sure;
    if (!request_.at_once && request_.rested != tree->stamp) return {};
    if (!tree->unfinished.empty()) return Busy(tree->unfinished);
    if (std::string rsync = UnfinishedRsyncWork(folder_, !request_.at_once); !rsync.empty()) {
      look_.has_rsync = true;
      return Busy(std::move(rsync));
    }
    if (const std::string open = FindOpenFile(*tree, request_.maybe_writing); !open.empty()) {
      return Busy(Printable(open) + " is open for writing");
    }
    const auto files = ReadAppTree(*tree);
    const auto again = Walk();
    changed_meanwhile_ = !again || again->stamp != tree->stamp;
    if (changed_meanwhile_) return Busy("its files keep changing");
    return files ? Take(*files) : files.error();
  }

  // An app that is not there has an empty tree.
  Result<AppTree> Walk() {
    struct stat info{};
    if (lstat(folder_.c_str(), &info) != 0) {
      if (errno != ENOENT || stat(root_.c_str(), &info) != 0) return SystemError(root_, errno);
      return AppTree();
    }
    if (S_ISLNK(info.st_mode) && stat(folder_.c_str(), &info) != 0) return SystemError("the link leads nowhere", errno);
    if (!S_ISDIR(info.st_mode)) return AppTree();
    const auto enter = [this](const std::string& place) {
      hooks_.AddFolder(place);
      return Pass({place});
    };
    return WalkApp(folder_, {enter, [this](const std::string& link) { return Pass(hooks_.AddTrail(link)); }});
  }

  Status Doubt() {
    // Only an app that would come or go is doubted.
    if (has_manifests_ == request_.known) return {};
    if (const std::string doubt = DoubtByFstab(mounts_, trail_, request_.place); !doubt.empty()) return Await(doubt);
    if (has_manifests_ || mounts_.new_mount().empty()) return {};
    return Await(fmt::format("what is now mounted on {} does not hold this app", mounts_.new_mount()));
  }

  Status Take(std::span<const AppFile> files) {
    std::set<std::string> filled;
    for (const AppFile& file : files) {
      std::string path = ValidUtf8(file.path);
      if (!IsBlankManifest(file.bytes)) {
        filled.insert(std::move(path));
      } else if (request_.filled && request_.filled->contains(path)) {
        // A failed `helm template > app.yaml` or a power cut must not remove the file's objects.
        return Error{Printable(file.path) + " is empty; to drop its objects, remove the file"};
      }
    }
    look_.kind = files.empty() ? AppLook::Kind::kGone : AppLook::Kind::kFiles;
    look_.digest = DigestOf(files);
    look_.lacks_manifest = request_.filled && !std::ranges::includes(filled, *request_.filled);
    if (!files.empty() && request_.told != look_.digest) look_.reading = ReadApp(request_.name, files);
    if (look_.reading && look_.reading->app && (!request_.filled || *request_.filled != filled)) {
      look_.filled = std::make_shared<const std::set<std::string>>(std::move(filled));
    }
    return {};
  }

  Status Pass(const std::vector<std::string>& places) {
    passed_.insert(passed_.end(), places.begin(), places.end());
    const std::string awaited = mounts_.Follow(places);
    return awaited.empty() ? Status() : Await(NotMounted(awaited));
  }

  Error Await(const std::string& problem) {
    look_.awaits_mount = true;
    // The grace begins when the disk is back.
    has_stamp_ = false;
    return {WithNoMountAdvice(problem, root_)};
  }

  Status Busy(std::string why) {
    look_.kind = AppLook::Kind::kBusy;
    look_.problem = std::move(why);
    return {};
  }

  const AppLookRequest& request_;
  const std::string& root_;
  std::string folder_;
  FolderHooks& hooks_;
  MountCheck mounts_;
  std::vector<std::string> trail_;
  std::vector<std::string> passed_;
  bool has_stamp_ = false;
  bool has_manifests_ = false;
  bool changed_meanwhile_ = false;
  AppLook look_;
};

}  // namespace

AppsSurvey SurveyApps(const AppsPlace& place, const std::set<std::string>& known, FolderHooks& hooks) {
  const auto awaits = [&](const std::string& problem) {
    return AppsSurvey{.problem = WithNoMountAdvice(problem, place.root), .mounts = place.mounts};
  };
  MountCheck mounts(place.mounts, place.root);
  const std::vector<std::string> trail = hooks.AddTrail(place.root);
  if (const std::string awaited = mounts.Follow(trail); !awaited.empty()) return awaits(NotMounted(awaited));
  hooks.AddFolder(place.root);
  const auto names = ListFolder(place.root);
  if (!names) return {.problem = names.error().message, .missing = names.Is(Code::kNotFound), .mounts = place.mounts};

  AppsSurvey survey{.mounts = mounts.Outcome(true)};
  for (const std::string& name : *names) {
    const AppFileRole role = RoleOfAppFile(name);
    struct stat info{};
    if (IsPassedOver(role) || lstat((place.root + "/" + name).c_str(), &info) != 0) continue;
    if (!S_ISDIR(info.st_mode) && role == AppFileRole::kManifest) {
      survey.loose_manifests.push_back(name);
    } else if (S_ISDIR(info.st_mode) || (S_ISLNK(info.st_mode) && role != AppFileRole::kOther)) {
      survey.folders.push_back(name);
    }
  }
  if (const std::string lost = mounts.FollowAgain(trail); !lost.empty()) return awaits(NotMounted(lost));
  const bool in_use =
      std::ranges::any_of(survey.folders, [&](const std::string& name) { return known.contains(name); });
  if (in_use || (known.empty() && survey.folders.empty())) return survey;
  const std::string doubt = DoubtByFstab(mounts, trail, place);
  return doubt.empty() ? survey : awaits(doubt);
}

AppLook LookAtApp(const AppLookRequest& request, FolderHooks& hooks) {
  for (int tries = 1;; ++tries) {
    AppLooker looker(request, hooks);
    AppLook look = looker.Run();
    if (!request.at_once || !looker.changed_meanwhile() || tries == kTriesAtOnce) return look;
  }
}

}  // namespace podloop
