#pragma once

#include <map>
#include <set>

#include "agent/sources/contents.h"
#include "agent/sources/report.h"

namespace podloop {

// How long a file or an object may be away before it counts as removed. It covers an editor's save and a move.
inline constexpr Duration kSettleTime = 1s;

// Decides which objects are in use, given what each file holds. No I/O and no clock.
class Catalogue {
 public:
  struct Change {
    ObjectKey key;
    FileObject before;  // Empty if it is new,
    FileObject after;   // or gone.
  };
  struct Changes {
    std::vector<Change> objects;
    std::vector<std::string> good_versions;  // The files whose good version is new or gone.
    std::vector<Problem> problems;           // Those that were not there before.
    std::vector<std::string> mended;         // The files whose errors have gone.
  };

  void Restore(const std::string& path, FileContents good);
  // False if the file was refused because of another one, so that it is worth offering again unchanged.
  bool Offer(const std::string& path, FileReading reading);
  void Skip(const std::string& path, std::string reason);
  // For kWriting and kRemoved, which change nothing that is in use; nothing for a file that is there and closed.
  void Mark(const std::string& path, std::optional<FileState> state);
  void Forget(const std::string& path);
  // What has changed since the last call. Call it again at NextExpiry().
  Changes TakeChanges(TimePoint now);
  std::optional<TimePoint> NextExpiry() const;

  // Files with no good version, which may want pods that cannot be named.
  bool HasInvalid() const { return !invalid_.empty(); }
  bool HasUnread() const { return !unread_.empty(); }
  std::vector<std::string> Paths() const;
  const FileContents* GoodVersion(const std::string& path) const;
  FileObject Find(const ObjectKey& key) const;
  std::vector<PodPtr> Pods() const;
  std::vector<FileReport> Report() const;

 private:
  struct File {
    std::optional<FileContents> good;
    FileFindings findings;
    std::string skip_reason;
    std::optional<FileState> mark;
  };
  struct Slot {
    FileObject used;
    std::map<std::string, FileObject> offers;  // By file. The first one wins.
  };

  void InheritIfRenamed(const std::string& path, File& file, const FileReading& reading);
  const FileContents* Rival(const FileContents& contents) const;
  bool RefuseTakenUids(const std::string& path, FileReading& reading) const;
  void SetGood(const std::string& path, File& file, std::optional<FileContents> good);
  void SetFindings(const std::string& path, File& file, FileFindings findings);
  void Touch(const File& file);
  void Classify(const std::string& path, const File& file);
  void Resolve(const ObjectKey& key);
  void NoteClashes(const ObjectKey& key, const Slot& slot);
  FileReport ReportOf(const std::string& path, const File& file) const;

  std::map<std::string, File> files_;
  std::map<ObjectKey, Slot> slots_;
  std::set<std::pair<PodUid, std::string>> explicit_uids_;  // With their files.
  std::set<std::string> leaving_;                           // Files marked kRemoved.
  std::set<std::string> invalid_;
  std::set<std::string> unread_;
  std::set<ObjectKey> touched_;               // Since the last TakeChanges.
  std::set<ObjectKey> edited_out_;            // Likewise.
  std::map<ObjectKey, TimePoint> lingering_;  // Edited out of its file, but in use until then.
  std::map<ObjectKey, std::vector<Problem>> clashes_;
  Changes changes_;
};

}  // namespace podloop
