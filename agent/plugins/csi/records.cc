#include "agent/plugins/csi/records.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "base/files.h"
#include "runtime/volumes/mounts.h"

namespace podloop::csi {
namespace {

constexpr size_t kLargestRecord = 1 << 20;

std::string RecordIn(const std::string& folder) { return folder + "/vol_data.json"; }

}  // namespace

Result<NodeVolume> ReadRecord(const std::string& folder) {
  const Result<std::string> text = ReadFile(RecordIn(folder), kLargestRecord);
  if (!text) return text.error();
  const Result<json::value> parsed = ParseJson(*text);
  const JsonView record = parsed ? JsonView(*parsed) : JsonView();
  NodeVolume volume{{record["driverName"].String(), record["volumeHandle"].String()},
                    record["volumeLifecycleMode"].Text() == "Ephemeral" ? Mode::kInline : Mode::kFilesystem};
  if (!IsDriverName(volume.id.driver) || volume.id.handle.empty())
    return Error{RecordIn(folder) + " is damaged", Code::kInvalid};
  return volume;
}

Status WriteRecord(const std::string& folder, const std::string& root, const VolumeId& id, StringMap more) {
  if (const Result<NodeVolume> old = ReadRecord(folder); !old || old->id != id) {
    more.insert({{"driverName", id.driver}, {"volumeHandle", id.handle}});
    if (auto made = MakeFolders(folder, 0750); !made) return made;
    if (auto written = ReplaceFile(RecordIn(folder), json::serialize(ToJson(more)) + "\n", 0644); !written)
      return written;
  }
  for (std::string at = folder; at.size() > root.size(); at = ParentOf(at)) {
    if (auto synced = SyncFolder(at); !synced) return synced;
  }
  return {};
}

Status RemoveBarePoint(const std::string& point) {
  if (IsMountPoint(point)) return Error{point + " is still mounted"};
  struct stat there{};
  if (lstat(point.c_str(), &there) != 0) return errno == ENOENT ? Status() : SystemError(point, errno);
  const Error holds_data{point + " holds data though nothing is mounted there, and is left alone"};
  if (S_ISREG(there.st_mode) && there.st_size > 0) return holds_data;
  if ((S_ISDIR(there.st_mode) ? rmdir(point.c_str()) : unlink(point.c_str())) == 0) return {};
  return errno == ENOTEMPTY ? holds_data : SystemError("remove " + point, errno);
}

Status RemoveRecord(const std::string& folder, const std::string& point) {
  if (auto removed = RemoveBarePoint(point); !removed) return removed;
  for (const std::string& file : {DraftOf(RecordIn(folder)), RecordIn(folder)}) {
    if (unlink(file.c_str()) != 0 && errno != ENOENT) return SystemError("remove " + file, errno);
  }
  // Some drivers keep files of their own beside the record.
  rmdir(folder.c_str());
  return {};
}

}  // namespace podloop::csi
