#include "base/loop/checkpoint_disk.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>

#include "base/files.h"

namespace podloop {
namespace {

constexpr mode_t kFileMode = 0600;

UniqueFd BeginDraft(const std::string& path, std::string_view bytes) {
  auto file = OpenFile(path, O_WRONLY | O_CREAT | O_EXCL, kFileMode);
  const bool begun =
      file && WriteAll(file->get(), bytes, path) && sync_file_range(file->get(), 0, 0, SYNC_FILE_RANGE_WRITE) == 0;
  return begun ? std::move(*file) : UniqueFd();
}

class RealCheckpointDisk final : public CheckpointDisk {
 public:
  explicit RealCheckpointDisk(std::string root) : root_(std::move(root)) {}

  Result<std::vector<std::string>> List(const std::string& folder) override { return ListFolder(Full(folder)); }
  Result<std::string> Read(const std::string& path) override { return ReadFile(Full(path), 256 << 20); }

  Status Write(const std::string& path, const std::string& bytes) override {
    const std::string file = Full(path);
    if (Status written = ReplaceFile(file, bytes, kFileMode); !written.Is(Code::kNotFound)) return written;
    if (Status made = MakeFolders(ParentOf(file), 0700); !made) return made;
    if (Status synced = SyncFolder(root_); !synced) return synced;
    return ReplaceFile(file, bytes, kFileMode);
  }

  Status Remove(const std::string& path) override {
    const std::string file = Full(path);
    return unlink(file.c_str()) == 0 || errno == ENOENT ? Status() : SystemError("remove " + file, errno);
  }

  Status Sync(const std::string& folder) override {
    const Status synced = SyncFolder(Full(folder));
    return synced.Is(Code::kNotFound) ? Status() : synced;
  }

  // All are on their way before the first is waited for, so they share the writes of their folder and of a journal.
  bool WriteDrafts(const Files& files) override {
    std::vector<UniqueFd> drafts;
    drafts.reserve(files.size());
    for (const auto& [path, bytes] : files) drafts.push_back(BeginDraft(DraftOf(Full(path)), bytes));
    if (std::ranges::all_of(drafts, [](const UniqueFd& draft) { return draft && fsync(draft.get()) == 0; }))
      return true;
    // A disk that is nearly full may still have room for one at a time.
    for (const auto& [path, bytes] : files) unlink(DraftOf(Full(path)).c_str());
    return false;
  }

  bool PlaceDraft(const std::string& path) override {
    return rename(DraftOf(Full(path)).c_str(), Full(path).c_str()) == 0;
  }

 private:
  std::string Full(const std::string& path) const { return root_ + "/" + path; }

  std::string root_;
};

}  // namespace

std::shared_ptr<CheckpointDisk> CheckpointFolder(std::string root) {
  return std::make_shared<RealCheckpointDisk>(std::move(root));
}

}  // namespace podloop
