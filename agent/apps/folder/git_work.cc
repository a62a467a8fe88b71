#include "agent/apps/folder/git_work.h"

#include <fmt/format.h>

#include <climits>
#include <filesystem>

#include "base/files.h"
#include "base/text.h"

namespace podloop {

std::string UnfinishedGitWork(const std::string& folder) {
  std::filesystem::path git = std::filesystem::path(folder) / ".git";
  std::error_code absent;
  if (std::filesystem::is_regular_file(git, absent)) {
    // A worktree's or a submodule's.
    constexpr std::string_view kPointer = "gitdir:";
    const auto text = ReadFile(git, PATH_MAX);
    if (!text || !text->starts_with(kPointer)) return "";
    git = std::filesystem::path(folder) / Trim(std::string_view(*text).substr(kPointer.size()));
  }
  if (absent) return "";
  if (PathExists(git / "index.lock")) {
    return fmt::format("git is at work (if it is not, check the files and remove {}/index.lock)", git.native());
  }
  for (const char* mark : {"MERGE_HEAD", "rebase-merge", "rebase-apply"}) {
    if (PathExists(git / mark)) return fmt::format("a git merge or rebase in {} is not finished", folder);
  }
  return "";
}

}  // namespace podloop
