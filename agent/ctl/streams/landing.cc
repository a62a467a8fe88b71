#include "agent/ctl/streams/landing.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"

namespace podloop::ctl {
namespace {

namespace fs = std::filesystem;

// Of a link itself. 0 if there is nothing.
mode_t ModeOf(const fs::path& path) {
  struct stat facts{};
  return lstat(path.c_str(), &facts) == 0 ? facts.st_mode : 0;
}

Status Disarm(const fs::path& path, const fs::path& shown, std::vector<std::string>& left_out) {
  const mode_t mode = ModeOf(path);
  if (S_ISLNK(mode)) return {};
  if (!S_ISREG(mode) && !S_ISDIR(mode)) {
    left_out.push_back(shown);
    return unlink(path.c_str()) == 0 ? Status() : SystemError(shown.string(), errno);
  }
  if (chmod(path.c_str(), mode & (ACCESSPERMS | S_ISVTX)) != 0) return SystemError(shown.string(), errno);
  if (S_ISREG(mode)) return {};
  const Result<std::vector<std::string>> names = ListFolder(path);
  if (!names) return names.error();
  for (const std::string& name : *names) {
    if (Status done = Disarm(path / name, shown / name, left_out); !done) return done;
  }
  return {};
}

Status MayReplace(const fs::path& path, bool with_folder) {
  const mode_t mode = ModeOf(path);
  if (mode == 0 || (with_folder ? S_ISDIR(mode) : S_ISREG(mode) || S_ISLNK(mode))) return {};
  return Error{fmt::format("{} is in the way: it is not a {}", path.string(), with_folder ? "folder" : "regular file")};
}

enum class Pass { kCheck, kMove };

Status Merge(const fs::path& from, const fs::path& to, Pass pass) {
  const bool is_folder = S_ISDIR(ModeOf(from));
  if (Status free = MayReplace(to, is_folder); !free) return free;
  if (!is_folder || ModeOf(to) == 0) {
    return pass == Pass::kCheck || rename(from.c_str(), to.c_str()) == 0 ? Status() : SystemError(to.string(), errno);
  }
  const Result<std::vector<std::string>> names = ListFolder(from);
  if (!names) return names.error();
  for (const std::string& name : *names) {
    if (Status done = Merge(from / name, to / name, pass); !done) return done;
  }
  return {};
}

}  // namespace

Result<std::unique_ptr<Landing>> Landing::Prepare(const std::string& target, const std::string& name, bool is_folder) {
  std::error_code absent;
  fs::path final = target;
  if (fs::is_directory(final, absent)) {
    final /= name;
  } else if (!final.has_filename()) {
    if (!is_folder) return Error{fmt::format("{} is not a folder", target)};
    final = final.parent_path();
  }
  // An earlier copy may have made it, so it is not followed; and /dev/stdout is not to be replaced.
  if (S_ISLNK(ModeOf(final))) return Error{fmt::format("{} is a link; name the file that it leads to", final.string())};
  if (const Status free = MayReplace(final, is_folder); !free) return free.error();

  // An existing folder may be a mount point, and a rename does not cross one.
  const fs::path parent = S_ISDIR(ModeOf(final)) ? final : final.parent_path();
  std::string folder = parent / ".podloop-cp-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) return SystemError(parent.string(), errno);
  auto landing = std::make_unique<Landing>(folder, final);
  if (is_folder && mkdir(landing->path().c_str(), 0755) != 0) return SystemError(parent.string(), errno);
  return landing;
}

Landing::~Landing() {
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
}

Result<std::vector<std::string>> Landing::Commit() const {
  std::vector<std::string> left_out;
  Status done = Disarm(path(), final_, left_out);
  if (done) done = Merge(path(), final_, Pass::kCheck);
  if (done) done = Merge(path(), final_, Pass::kMove);
  if (!done) return done.error();
  return left_out;
}

}  // namespace podloop::ctl
