#pragma once

#include "agent/apps/folder/app_folder.h"
#include "agent/apps/folder/looks.h"
#include "agent/apps/folder/rsync_watch.h"

namespace podloop {

// Follows one app's folder with one look at a time, so that a dead disk under one app holds up no other.
class AppFollower {
 public:
  class Owner {
   public:
    virtual ~Owner() = default;
    // Why the app cannot be run whatever it holds; empty if it can.
    virtual std::string Admit(const std::string& name) = 0;
    // Returns when known(), mounts() and filled() are on disk, or cannot be.
    virtual Task<> Remember() = 0;
    // Something that the follower shows has changed. It is not destroyed during the call.
    virtual void Changed() = 0;
  };
  struct Parts {
    Loop& loop;
    FolderEvents& events;
    AppSink& sink;
    Owner& owner;
    AppFolderPeriods periods;
  };

  AppFollower(const Parts& parts, AppsPlace place, std::string name, bool known, FilledFiles filled,
              std::optional<uint64_t> incomplete);

  // Asks for a look that waits for nothing; gives a number for HasServed.
  uint64_t ReadAtOnce();
  // Asks for an ordinary look now.
  uint64_t LookNow();
  bool HasServed(uint64_t request) const { return served_ >= request || stalled_; }

  // The sink has been told of it, in this run or an earlier one, and it has not gone since.
  bool known() const { return known_; }
  // It has a folder with something in it, or may be about to have it again.
  bool present() const { return present_; }
  // It has changed, and the sink has yet to be told.
  bool settling() const { return settling_since_.has_value(); }
  // There is no folder left to follow.
  bool ended() const { return !present_ && !exists_ && served_ == requested_; }
  const std::optional<KnownMounts>& mounts() const { return place_.mounts; }
  const FilledFiles& filled() const { return filled_; }
  const std::optional<uint64_t>& incomplete() const { return rsync_.incomplete(); }

 private:
  void Hear(const FileNotice& notice);
  void NoteChange();
  void LookBy(TimePoint time);
  Task<> Run();
  Task<> LookOnce();
  AppLookRequest MakeRequest(bool at_once);
  void DoubtRsync(AppLook& look);
  Task<> Settle(AppLook look);
  void SettleGone(bool at_once);
  void Wait(bool at_once);
  void PutError(const std::string& problem);

  Parts parts_;
  AppsPlace place_;
  std::string name_;
  bool known_;
  FilledFiles filled_;
  RsyncWatch rsync_;
  bool present_ = true;
  bool exists_ = true;

  std::optional<uint64_t> stamp_;  // As last seen,
  TimePoint changed_at_;           // and since when it has rested.
  uint64_t changes_ = 0;
  bool up_to_date_ = false;  // The sink has been told of `stamp_`,
  bool told_error_ = false;  // and that was an error.
  std::optional<TimePoint> settling_since_;
  std::string busy_with_;
  std::optional<uint64_t> told_;                     // The digest of the files or of the error.
  std::map<FolderHooks::Hook, TimePoint> unclosed_;  // Files that have been written to.

  TimePoint look_at_;
  uint64_t requested_ = 0;
  uint64_t served_ = 0;
  bool at_once_ = false;
  bool stalled_ = false;
  FolderEvents::Listener listener_;
  Timer stall_;
  Condition woken_;
  TaskGroup tasks_;
};

}  // namespace podloop
