#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "base/json.h"
#include "base/loop/async.h"
#include "base/loop/checkpoint_disk.h"

namespace podloop {

// One kind of stored thing. Raise `version` whenever an older podloop could misread it.
struct CheckpointKind {
  std::string_view folder;
  int version;
};

// Small versioned JSON records that outlive the agent. Writes happen in the background; the newest value of a name
// wins, and a failed write is tried again until it succeeds. Only Flush orders one write before another.
class Checkpoints {
 public:
  struct Record {
    std::string name;
    int version;
    json::value data;
  };

  Checkpoints(Loop& loop, std::shared_ptr<CheckpointDisk> disk);

  // Blocks, so it is for start-up. A damaged record, or one newer than `kind`, is set aside and reported.
  void Load(CheckpointKind kind, const std::function<void(Record)>& take);
  // One record, off the loop, as last saved even if that is not on disk yet. A damaged one is kInvalid.
  Task<Result<Record>> Read(CheckpointKind kind, std::string name);
  // `name` may be any text.
  void Save(CheckpointKind kind, std::string_view name, const json::value& data);
  // A copy that was set aside goes too.
  void Erase(CheckpointKind kind, std::string_view name);
  // Of the copies that Load has found or put aside, erases all but those of `names`.
  void KeepSetAsideOnly(CheckpointKind kind, const std::vector<std::string>& names);
  bool HasSetAside(CheckpointKind kind) const;
  // Waits until the last Save or Erase of `name` is on disk, has failed, or has taken five seconds.
  Task<Status> Flush(CheckpointKind kind, std::string name);
  // The same for everything.
  Task<> FlushAll();

  // Path -> what is wrong, for records set aside and writes that are failing.
  const StringMap& problems() const { return problems_; }

 private:
  struct Pending {
    std::optional<std::string> bytes;  // Nothing: erase.
    uint64_t turn;
    bool failed = false;
  };
  struct Change;
  static void Apply(CheckpointDisk& disk, std::vector<Change>& changes);
  void Queue(std::string path, std::optional<std::string> bytes);
  void SetAside(const std::string& path, const std::string& bytes, const std::string& why);
  Task<> WriteForever();
  Task<> WriteBatch();
  void Settle(const Change& change);

  Loop& loop_;
  std::shared_ptr<CheckpointDisk> disk_;
  std::map<std::string, Pending> pending_;
  std::map<uint64_t, std::string> queue_;  // Turn -> path, for what has not been tried yet.
  uint64_t turns_ = 0;
  bool writing_ = false;
  StringMap problems_;
  std::set<std::string> set_aside_;
  Condition queued_;
  Condition written_;
  TaskGroup tasks_;
};

}  // namespace podloop
