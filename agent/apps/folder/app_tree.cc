#include "agent/apps/folder/app_tree.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <set>

#include "agent/apps/folder/git_work.h"
#include "api/document/document.h"
#include "base/files.h"
#include "base/text.h"

namespace podloop {
namespace {

// Of a file that may have been meant as a manifest.
constexpr size_t kSniffedBytes = 16 << 10;

Error BeyondAppLimit(size_t limit, std::string_view what) {
  return {fmt::format("an app may have at most {} {}", limit, what), Code::kInvalid};
}

Result<std::string> RealPlace(const std::string& path) {
  std::error_code error;
  std::string place = std::filesystem::canonical(path, error);
  if (error) return SystemError(Printable(path), error.value());
  return place;
}

bool IsDated1970(const std::string& path) {
  struct stat info{};
  return stat(path.c_str(), &info) == 0 && info.st_mtime == 0;
}

class AppWalk {
 public:
  explicit AppWalk(const WalkHooks& hooks) : hooks_(hooks) {}

  Result<AppTree> Run(const std::string& folder) {
    const auto top = RealPlace(folder);
    if (!top) return top.error();
    for (std::string above = *top; above != "/";) {
      above = ParentOf(above);
      // A link to one of these is a loop, and the checkout may be of many apps.
      entered_.insert(above);
      NoteUnfinished(UnfinishedGitWork(above));
    }
    ahead_.push_back({"", *top});
    while (!ahead_.empty()) {
      const Folder next = std::move(ahead_.back());
      ahead_.pop_back();
      if (Status entered = Enter(next); !entered) return entered.error();
    }
    NotePartialFile();
    std::ranges::sort(tree_.files, {}, &AppTree::File::path);
    for (const AppTree::File& file : tree_.files) Mix(fmt::format("{} {}", file.path, fmt::join(file.stamp, " ")));
    Mix(tree_.unfinished);
    return std::move(tree_);
  }

 private:
  struct Folder {
    std::string prefix;  // Its path within the app, with a final slash; empty for the top.
    std::string place;   // Free of links.
  };

  Status Enter(const Folder& folder) {
    if (!entered_.insert(folder.place).second) return {};
    if (++folders_ > kMaxAppFolders) return BeyondAppLimit(kMaxAppFolders, "folders");
    if (Status hooked = hooks_.folder ? hooks_.folder(folder.place) : Status(); !hooked) return hooked;
    const auto names = ListFolder(folder.place);
    if (!names) return names.error();
    entries_ += names->size();
    if (entries_ > kMaxAppEntries) return BeyondAppLimit(kMaxAppEntries, "files and folders of any kind");
    Mix(folder.place);
    const auto before = static_cast<ptrdiff_t>(ahead_.size());
    for (const std::string& name : *names) {
      if (Status seen = LookAt(folder, name); !seen) return seen;
    }
    // Of two ways to one folder, the first by name counts.
    std::reverse(ahead_.begin() + before, ahead_.end());
    return {};
  }

  Status LookAt(const Folder& folder, const std::string& name) {
    const std::string path = folder.prefix + name;
    std::string place = folder.place + "/" + name;
    if (name == ".git") NoteUnfinished(UnfinishedGitWork(folder.place));
    if (IsRsyncLeftover(name)) {
      NoteUnfinished(fmt::format("rsync is at work (if it is not, run it again and remove {})", Printable(place)));
    }
    const AppFileRole role = RoleOfAppFile(name);
    if (role == AppFileRole::kSkipped) return {};
    struct stat info{};
    if (lstat(place.c_str(), &info) != 0) return IsPassedOver(role) ? Status() : SystemError(Printable(path), errno);
    if (IsPassedOver(role) && !S_ISREG(info.st_mode)) return {};
    if (S_ISLNK(info.st_mode)) {
      if (Status hooked = hooks_.link ? hooks_.link(place) : Status(); !hooked) return hooked;
      // Whatever its name, it may have led to a folder of manifests.
      if (stat(place.c_str(), &info) != 0) return SystemError(Printable(path) + ": the link leads nowhere", errno);
      auto target = RealPlace(place);
      if (!target) return target.error();
      place = std::move(*target);
    }
    if (S_ISDIR(info.st_mode)) ahead_.push_back({path + "/", place});
    if (!S_ISREG(info.st_mode)) return {};
    tree_.files.push_back({path, std::move(place), role, StampOf(info)});
    if (info.st_mtime == 0) dated_1970_.push_back(tree_.files.back());
    if (role != AppFileRole::kManifest) return {};
    bytes_ += info.st_size;
    return CheckAppSize(++manifests_, bytes_);
  }

  // rsync --partial --times dates what it has of one file to 1970. A reproducible build does that to more.
  void NotePartialFile() {
    if (dated_1970_.size() != 1) return;
    const AppTree::File& file = dated_1970_.front();
    if (file.role != AppFileRole::kManifest || IsDated1970(ParentOf(file.place))) return;
    NoteUnfinished(fmt::format("rsync has left only a part of {} (run it again; if the file is whole, touch it)",
                               Printable(file.path)));
  }

  void NoteUnfinished(std::string sign) {
    if (tree_.unfinished.empty()) tree_.unfinished = std::move(sign);
  }

  void Mix(std::string_view text) { tree_.stamp = tree_.stamp * 31 + Fingerprint(text); }

  const WalkHooks& hooks_;
  AppTree tree_;
  std::vector<Folder> ahead_;
  std::vector<AppTree::File> dated_1970_;
  std::set<std::string> entered_;
  size_t folders_ = 0;
  size_t entries_ = 0;
  size_t manifests_ = 0;
  size_t bytes_ = 0;
};

Result<UniqueFd> OpenAppFile(const AppTree::File& file) {
  return OpenFile(file.place, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_NOFOLLOW);
}

bool SeemsToHoldObjects(const AppTree::File& file) {
  const auto opened = OpenAppFile(file);
  std::string head(kSniffedBytes, '\0');
  const ssize_t size = opened ? read(opened->get(), head.data(), head.size()) : 0;
  head.resize(std::max<ssize_t>(size, 0));
  if (head.size() == kSniffedBytes) {
    // JSON that is cut short gives no keys.
    if (Trim(head).starts_with('{')) return head.find("\"apiVersion\"") != std::string::npos;
    head.resize(head.rfind('\n') + 1);
  }
  const std::set<std::string> keys = ReadDocuments(head, file.path).outer_keys;
  return keys.contains("apiVersion") || (keys.contains("kind") && keys.contains("metadata"));
}

}  // namespace

Result<AppTree> WalkApp(const std::string& folder, const WalkHooks& hooks) { return AppWalk(hooks).Run(folder); }

Result<std::vector<AppFile>> ReadAppTree(const AppTree& tree) {
  std::vector<AppFile> files;
  size_t total = 0;
  for (const AppTree::File& file : tree.files) {
    if (file.role == AppFileRole::kMisspelt || (file.role == AppFileRole::kUnknown && SeemsToHoldObjects(file))) {
      return Error{fmt::format("{} looks like a manifest, but only .yaml, .yml and .json files are read; rename it, or "
                               "add .disabled to its name",
                               Printable(file.path)),
                   Code::kInvalid};
    }
    if (file.role != AppFileRole::kManifest) continue;
    auto bytes = ReadFile(file.place, kMaxAppBytes);
    if (!bytes) return bytes.error();
    // It may have grown since the walk.
    total += bytes->size();
    files.push_back({file.path, std::move(*bytes)});
    if (Status fits = CheckAppSize(files.size(), total); !fits) return fits.error();
  }
  return files;
}

std::string FindOpenFile(const AppTree& tree, bool if_unknown) {
  for (const AppTree::File& file : tree.files) {
    if (file.role != AppFileRole::kManifest && file.role != AppFileRole::kTransfer) continue;
    const auto opened = OpenAppFile(file);
    if (opened && HasWriter(opened->get()).value_or(if_unknown)) return file.path;
  }
  return "";
}

bool IsBlankManifest(std::string_view bytes) {
  // With the bytes of byte order marks, and UTF-16's zeros.
  constexpr char kBlanks[] = " \t\r\n-\xEF\xBB\xBF\xFF\xFE";
  return bytes.find_first_not_of(kBlanks, 0, sizeof kBlanks) == std::string_view::npos;
}

Status CheckAppSize(size_t files, size_t bytes) {
  if (files > kMaxAppFiles) return BeyondAppLimit(kMaxAppFiles, "manifest files");
  if (bytes > kMaxAppBytes) return BeyondAppLimit(kMaxAppBytes >> 20, "MiB of manifests");
  return {};
}

}  // namespace podloop
