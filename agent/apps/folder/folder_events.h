#pragma once

// One inotify descriptor, shared by many readers whose watches may overlap.

#include <list>
#include <map>
#include <memory>
#include <set>

#include "agent/sources/watching.h"
#include "base/files.h"
#include "base/loop/uv_loop.h"

namespace podloop {

// The watches of one look at the disk. It blocks.
class FolderHooks {
 public:
  struct Hook {
    int watch;
    std::string name;  // Empty for all of the folder's entries.
    auto operator<=>(const Hook&) const = default;
  };

  explicit FolderHooks(std::shared_ptr<UniqueFd> inotify) : inotify_(std::move(inotify)) {}

  void AddFolder(const std::string& folder);
  // See WalkTrail.
  std::vector<std::string> AddTrail(const std::string& path);

 private:
  friend class FolderEvents;
  std::shared_ptr<UniqueFd> inotify_;
  std::set<Hook> hooks_;
  std::string problem_;
};

class FolderEvents {
 public:
  // It must end before its FolderEvents.
  class Listener {
   public:
    // `on_notice` may not make or end a listener.
    Listener(FolderEvents& events, std::function<void(const FileNotice&)> on_notice);
    Listener(const Listener&) = delete;
    Listener& operator=(const Listener&) = delete;
    ~Listener();

    FolderHooks NewHooks() const { return FolderHooks(events_.inotify_); }
    // In place of the earlier ones. True if one is new: its events went unheard during the look, so another is needed.
    bool Adopt(FolderHooks hooks);
    // False for a folder that is watched only because it is on the way.
    bool HearsAllOf(int watch) const { return hooks_.contains({watch, ""}); }

   private:
    friend class FolderEvents;
    bool Hears(const FileNotice& notice) const;

    FolderEvents& events_;
    std::function<void(const FileNotice&)> on_notice_;
    std::set<FolderHooks::Hook> hooks_;
    std::list<Listener*>::iterator place_;
  };

  // `root` is for the log.
  FolderEvents(UvLoop& loop, std::string root, Duration period);

  // How often to look in spite of events. It is short if they cannot be had.
  Duration period() const { return period_; }

 private:
  void Drain();
  void DoWithoutEvents(std::string_view why);

  std::string root_;
  Duration period_;
  std::shared_ptr<UniqueFd> inotify_;  // Shared with the looks under way.
  std::optional<FdWatch> readable_;
  std::list<Listener*> listeners_;
  std::map<int, int> uses_;  // By watch.
};

}  // namespace podloop
