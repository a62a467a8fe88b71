#pragma once

#include <map>
#include <set>

#include "agent/sources/doubtful_files.h"
#include "agent/sources/uid_claims.h"

namespace podloop {

// Decides which version of each file counts, and so which objects are in use. No I/O and no clock.
class Catalogue {
 public:
  using Change = ObjectTable::Change;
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

  void Connect(const UidHolders& holders) { uids_.Connect(holders); }
  void Restore(const std::string& path, FileContents good);
  Answer Offer(const std::string& path, FileReading reading);
  void Skip(const std::string& path, std::string reason);
  // For kWriting and kRemoved, which change nothing that is in use; nothing for a file that is there and closed.
  void SetUnsettled(const std::string& path, std::optional<FileState> state, FileWait wait = FileWait::kWriter);
  // For a file that cannot be offered yet: see IdentityOf.
  void Identify(const std::string& path, uint64_t identity);
  // An object that no other file offers goes to a faulty file that seems to hold it, if there is one.
  void Forget(const std::string& path);
  // What has changed since the last call. Call it again at NextExpiry().
  Changes TakeChanges(TimePoint now);
  std::optional<TimePoint> NextExpiry() const { return objects_.NextExpiry(); }

  const DoubtfulFiles& doubtful() const { return doubtful_; }
  bool HasUid(const PodUid& uid) const { return uids_.Contains(uid); }
  bool HasFile(const std::string& path) const { return files_.contains(path); }
  // The version that `reading` would replace, also if the file has just been renamed; null for a new file.
  const FileContents* EarlierVersion(const std::string& path, const FileReading& reading) const;
  const FileContents* GoodVersion(const std::string& path) const;
  std::set<std::string> Images() const;
  std::vector<std::string> Paths() const;
  FileObject Find(const ObjectKey& key) const { return objects_.Find(key); }
  // It is in use only for the moment in which it may come back.
  bool IsLeaving(const ObjectKey& key) const;
  bool IsBeingWritten(const ObjectKey& key) const;
  std::vector<PodPtr> Pods() const { return objects_.Pods(); }
  std::vector<FileReport> Report() const;

 private:
  std::string EarlierPath(const std::string& path, const FileContents& contents) const;
  std::string RivalPath(const FileContents& contents) const;
  void SpareRunningPods(const std::string& earlier, FileContents& contents) const;
  bool RefuseTakenUids(const std::string& path, const std::string& earlier, FileReading& reading);
  ManifestFile* MoveToFaultyFile(FileObject object, std::vector<uint64_t> marks);
  void SetGood(const std::string& path, ManifestFile& file, std::optional<FileContents> good);
  void SetFindings(const std::string& path, ManifestFile& file, FileFindings findings);
  void Touch(const std::string& path, const ManifestFile& file);

  std::map<std::string, ManifestFile> files_;
  ObjectTable objects_;
  UidClaims uids_;
  DoubtfulFiles doubtful_;
  Changes changes_;
};

}  // namespace podloop
