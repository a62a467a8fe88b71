#pragma once

#include <map>
#include <set>

#include "agent/sources/file_index.h"
#include "agent/sources/report.h"
#include "agent/sources/slot.h"
#include "agent/sources/uid_claims.h"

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
    std::set<std::string> good_versions;  // The files whose good version is new or gone.
    std::vector<Problem> problems;        // Those that were not there before.
    std::vector<std::string> mended;      // The files whose errors have gone.
  };

  enum class Answer {
    kTaken,
    kUidInUse,      // It is refused because of another pod, so it is worth offering again unchanged.
    kAwaitsRuntime  // Nothing has changed. Offer it again soon.
  };

  void Connect(const UidHolders& holders) { holders_ = &holders; }
  void Restore(const std::string& path, FileContents good);
  Answer Offer(const std::string& path, FileReading reading);
  void Skip(const std::string& path, std::string reason);
  // For kWriting and kRemoved, which change nothing that is in use; nothing for a file that is there and closed.
  void Mark(const std::string& path, std::optional<FileState> state, FileWait wait = FileWait::kWriter);
  // For a file that cannot be offered yet: see IdentityOf.
  void Identify(const std::string& path, uint64_t identity);
  // An object that no other file offers goes to a faulty file that seems to hold it, if there is one.
  void Forget(const std::string& path);
  // What has changed since the last call. Call it again at NextExpiry().
  Changes TakeChanges(TimePoint now);
  std::optional<TimePoint> NextExpiry() const;

  // Files with no good version, which may want pods that cannot be named.
  bool HasInvalid() const { return !invalid_.empty(); }
  bool HasUnread() const { return !unread_.empty(); }
  // Whether a file that is not in use as it stands mentions this, or is named after it.
  bool IsMentioned(uint64_t mark) const { return !awaiting_runtime_.empty() || faulty_.Find(mark) != nullptr; }
  bool HasNameless() const { return !nameless_.empty(); }
  bool HasUid(const PodUid& uid) const { return uids_.Contains(uid); }
  bool HasFile(const std::string& path) const { return files_.contains(path); }
  // The version that `reading` would replace, also if the file has just been renamed; null for a new file.
  const FileContents* EarlierVersion(const std::string& path, const FileReading& reading) const;
  std::set<std::string> Images() const;
  std::vector<std::string> Paths() const;
  std::vector<std::string> PathsWithoutGoodVersion() const;
  const FileContents* GoodVersion(const std::string& path) const;
  FileObject Find(const ObjectKey& key) const;
  // It is in use only for the moment in which it may come back.
  bool IsLeaving(const ObjectKey& key) const;
  bool IsBeingWritten(const ObjectKey& key) const;
  std::vector<PodPtr> Pods() const;
  std::vector<FileReport> Report() const;

 private:
  struct File {
    std::optional<FileContents> good;
    FileFindings findings;
    std::string skip_reason;
    std::optional<FileState> mark;
    FileWait wait = FileWait::kWriter;
    uint64_t identity = 0;
  };

  std::string EarlierPath(const std::string& path, const FileContents& contents) const;
  std::string RivalPath(const FileContents& contents) const;
  bool DependsOnRuntime(const std::string& earlier, const FileContents& contents) const;
  std::optional<UidHolder> HolderOf(const PodUid& uid) const;
  void SpareRunningPods(const std::string& earlier, FileContents& contents) const;
  bool RefuseTakenUids(const std::string& path, const std::string& earlier, FileReading& reading);
  bool Bequeath(FileObject object, const std::string& heir);
  void SetGood(const std::string& path, File& file, std::optional<FileContents> good);
  void AddOffer(const std::string& path, FileObject& object);
  void SetFindings(const std::string& path, File& file, FileFindings findings);
  void Touch(const std::string& path, const File& file);
  void Classify(const std::string& path, const File& file);
  void Resolve(const ObjectKey& key);
  FileReport ReportOf(const std::string& path, const File& file) const;

  const UidHolders* holders_ = nullptr;
  std::map<std::string, File> files_;
  std::map<ObjectKey, ObjectSlot> slots_;
  UidClaims uids_;
  FileIndex leaving_;  // Files marked kRemoved.
  FileIndex faulty_;   // Files that have an error or are being written.
  std::set<std::string> invalid_;
  std::set<std::string> unread_;
  std::set<std::string> nameless_;
  std::set<std::string> awaiting_runtime_;
  std::map<ObjectKey, std::set<std::string>> touched_;  // With their files, since the last TakeChanges.
  std::set<ObjectKey> edited_out_;                      // Since then too.
  std::map<ObjectKey, TimePoint> lingering_;            // Edited out of its file, but in use until then.
  Changes changes_;
};

}  // namespace podloop
