#include "base/loop/disk_reserve.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "base/files.h"

namespace podloop {
namespace {

constexpr int kSpares = 64;
constexpr off_t kSpareBytes = 32 << 10;
// A new record uses a spare up, while a changed one leaves its old file as the next spare.
constexpr int kSparesKeptForChanges = 8;
constexpr uint64_t kRoomToRefill = 8 << 20;
constexpr uint64_t kAsGoodAsFull = 1 << 20;

std::string SparePath(const std::string& root, int index) { return fmt::format("{}/reserve/{}", root, index); }

bool HasRoom(const std::string& root, uint64_t bytes) {
  struct statvfs disk{};
  if (statvfs(root.c_str(), &disk) != 0) return false;
  const bool has_inodes = disk.f_files == 0 || disk.f_ffree > kSpares;
  return has_inodes && uint64_t{disk.f_bfree} * disk.f_frsize >= bytes;
}

// In place, so that it needs no block that the file does not have.
Status Overwrite(const std::string& path, std::string_view bytes) {
  const auto file = OpenFile(path, O_WRONLY | O_NOFOLLOW);
  if (!file) return file.error();
  if (ftruncate(file->get(), std::ssize(bytes)) != 0) return SystemError("write " + path, errno);
  if (Status written = WriteAll(file->get(), bytes, path); !written) return written;
  return fsync(file->get()) == 0 ? Status() : SystemError("write " + path, errno);
}

class ReservingDisk final : public CheckpointDisk {
 public:
  explicit ReservingDisk(std::string root) : root_(std::move(root)), disk_(CheckpointFolder(root_)) {}

  Result<std::vector<std::string>> List(const std::string& folder) override { return disk_->List(folder); }
  Result<std::string> Read(const std::string& path) override { return disk_->Read(path); }
  Status Remove(const std::string& path) override { return disk_->Remove(path); }
  Status Sync(const std::string& folder) override { return disk_->Sync(folder); }

  Status Write(const std::string& path, const std::string& bytes) override {
    Status written = disk_->Write(path, bytes);
    if (written) Refill();
    const bool full = !written && (written.error().system_number == ENOSPC || written.error().system_number == EDQUOT);
    return full && WriteToSpare(root_ + "/" + path, bytes) ? Status() : written;
  }

  bool WriteDrafts(const Files& files) override { return disk_->WriteDrafts(files); }

  bool PlaceDraft(const std::string& path) override {
    const bool placed = disk_->PlaceDraft(path);
    if (placed) Refill();
    return placed;
  }

 private:
  void Refill() {
    if ((whole_ && PathExists(SparePath(root_, kSpares - 1))) || !HasRoom(root_, kRoomToRefill)) return;
    whole_ = static_cast<bool>(MakeFolders(root_ + "/reserve", 0700));
    for (int index = 0; whole_ && index < kSpares; ++index) {
      const std::string spare = SparePath(root_, index);
      if (struct stat there{}; stat(spare.c_str(), &there) == 0 && there.st_size == kSpareBytes) continue;
      const auto file = OpenFile(spare, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW, 0600);
      whole_ = file && posix_fallocate(file->get(), 0, kSpareBytes) == 0;
    }
  }

  // The smallest that holds `bytes`.
  std::optional<std::string> FindSpare(size_t bytes, int first) const {
    std::optional<std::pair<blkcnt_t, std::string>> best;
    for (int index = first; index < kSpares; ++index) {
      std::string spare = SparePath(root_, index);
      struct stat there{};
      if (stat(spare.c_str(), &there) != 0 || std::cmp_less(there.st_blocks * S_BLKSIZE, bytes)) continue;
      if (!best || there.st_blocks < best->first) best = {there.st_blocks, std::move(spare)};
    }
    return best ? std::optional(best->second) : std::nullopt;
  }

  bool WriteToSpare(const std::string& file, const std::string& bytes) {
    struct stat old{};
    const bool replaces = stat(file.c_str(), &old) == 0;
    const std::optional<std::string> spare = FindSpare(bytes.size(), replaces ? 0 : kSparesKeptForChanges);
    if (!spare) return false;
    whole_ = false;
    const bool placed = Overwrite(*spare, bytes) && renameat2(AT_FDCWD, spare->c_str(), AT_FDCWD, file.c_str(),
                                                              replaces ? RENAME_EXCHANGE : 0) == 0;
    if (placed && !replaces) return true;
    // The spare now holds a record, perhaps with a Secret. Until the exchange is on disk, that may still be the one.
    if (placed && !SyncFolder(ParentOf(file))) return false;
    if (!Overwrite(*spare, std::string(placed ? old.st_size : bytes.size(), '\0'))) unlink(spare->c_str());
    return placed;
  }

  std::string root_;
  std::shared_ptr<CheckpointDisk> disk_;
  bool whole_ = false;
};

}  // namespace

std::shared_ptr<CheckpointDisk> CheckpointFolderWithReserve(const std::string& root) {
  return std::make_shared<ReservingDisk>(root);
}

void SpendReserveIfFull(const std::string& root) {
  if (HasRoom(root, kAsGoodAsFull)) return;
  for (int index = kSpares / 2; index < kSpares; ++index) unlink(SparePath(root, index).c_str());
}

}  // namespace podloop
