#include "agent/sources/file_source.h"

#include <sys/inotify.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "agent/sources/scan.h"
#include "base/files.h"
#include "base/log.h"

namespace podloop {
namespace {

// A script's appends come within this of each other, and are read together.
constexpr Duration kWriteBurst = 100ms;
constexpr CheckpointKind kManifestMounts{"manifest-mounts", 1};
constexpr size_t kMostEvents = 4096;

bool SetsUid(const Sighting& sighting) {
  return sighting.reading && std::ranges::any_of(sighting.reading->contents.objects, &FileObject::HasExplicitUid);
}

}  // namespace

// Events say which files to look at, and one scan at a time looks at them off the loop.
class FileSource::Watcher {
 public:
  Watcher(UvLoop& loop, const SourceSettings& settings, ManifestStore& store, Duration append_pause)
      : loop_(loop),
        root_(WithoutTrailingSlashes(settings.static_pod_path)),
        period_(settings.file_check_frequency),
        append_pause_(append_pause),
        store_(store),
        inotify_(std::make_shared<UniqueFd>(inotify_init1(IN_NONBLOCK | IN_CLOEXEC))),
        stalled_(loop, [this] { Publish("it has not answered for " + FormatDuration(kLongestScan)); }),
        woken_(loop),
        scanned_(loop) {
    auto watch = *inotify_ ? FdWatch::Start(loop, inotify_->get(), [this] { Drain(); }) : SystemError("inotify", errno);
    if (watch) {
      readable_.emplace(std::move(*watch));
    } else {
      DoWithoutEvents(watch.error().message);
    }
    for (const std::string& path : store_.catalogue().Paths()) stamps_[path];
    store_.checkpoints().Load(kManifestMounts, [this](const Checkpoints::Record& record) {
      if (record.name != root_) return store_.checkpoints().Erase(kManifestMounts, record.name);
      mounts_ = LoadMounts(record.data);
    });
    tasks_.Spawn(Run());
  }

  Task<> Rescan() {
    const uint64_t wanted = listings_begun_ + 1;
    const TimePoint deadline = loop_.Now() + kLongestScan;
    next_listing_ = loop_.Now();
    woken_.Notify();
    while (listings_ended_ < wanted && loop_.Now() < deadline) co_await scanned_.WaitUntil(deadline);
  }

 private:
  // A file that is being written or has just gone.
  struct Unsettled {
    FileState state;
    TimePoint since;
    std::optional<FileStamp> cut_short;  // The version that waits for more appends,
    TimePoint finished_at;               // and when it no longer does.
  };

  void Drain() {
    for (FileNotice& notice : ReadNotices(inotify_->get())) {
      if (notices_.size() == kMostEvents) notices_ = {{-1, IN_Q_OVERFLOW, ""}};
      notices_.push_back(std::move(notice));
    }
    woken_.Notify();
  }

  // Only between scans, since a scan may have set watches that are not known here until it ends.
  void Interpret(const FileNotice& notice) {
    if ((notice.mask & IN_Q_OVERFLOW) != 0) written_at_.clear();
    if ((notice.mask & IN_Q_OVERFLOW) != 0 || (notice.name.empty() && watches_.contains(notice.watch))) {
      next_listing_ = loop_.Now();
      return;
    }
    for (auto hook = hooks_.lower_bound({notice.watch, notice.name, ""});
         hook != hooks_.end() && hook->watch == notice.watch && hook->name == notice.name; ++hook) {
      if (hook->path == root_) next_listing_ = loop_.Now();
      if (hook->path != root_ || stamps_.contains(root_)) NoteEvent(hook->path, notice.mask);
    }
    if (notice.watch != folder_watch_) return;
    const std::string path = root_ + "/" + notice.name;
    if ((notice.mask & (IN_CREATE | IN_MODIFY)) != 0) {
      written_at_[path] = loop_.Now();
    } else if ((notice.mask & IN_ATTRIB) == 0) {
      written_at_.erase(path);
    }
    NoteEvent(path, notice.mask);
  }

  void NoteEvent(const std::string& path, uint32_t mask) {
    if ((mask & IN_MOVED_TO) != 0) {
      moved_in_.insert(path);
    } else if ((mask & IN_ATTRIB) == 0) {
      moved_in_.erase(path);
    }
    if ((mask & (IN_CREATE | IN_CLOSE_WRITE)) != 0) {
      LookAgain(path, loop_.Now() + kWriteBurst);
    } else if ((mask & IN_MODIFY) == 0) {  // A write is followed by a close; to look at each would be wasted.
      dirty_.insert(path);
    }
  }

  // Replaces the file's earlier time, if any.
  void LookAgain(const std::string& path, std::optional<TimePoint> at) {
    if (const auto old = look_at_.extract(path)) looks_.erase({old.mapped(), path});
    if (!at) return;
    look_at_.emplace(path, *at);
    looks_.emplace(*at, path);
  }

  Task<> Run() {
    while (true) {
      for (const FileNotice& notice : std::exchange(notices_, {})) Interpret(notice);
      while (!looks_.empty() && looks_.begin()->first <= loop_.Now()) {
        LookAgain(*dirty_.insert(looks_.begin()->second).first, std::nullopt);
      }
      const TimePoint next = looks_.empty() ? next_listing_ : std::min(next_listing_, looks_.begin()->first);
      if (dirty_.empty() && next > loop_.Now()) {
        co_await woken_.WaitUntil(next);
      } else {
        co_await ScanOnce(next_listing_ <= loop_.Now() || !problem_.empty());
      }
    }
  }

  Task<> ScanOnce(bool list) {
    const TimePoint began = loop_.Now();
    if (list) {
      ++listings_begun_;
      next_listing_ = began + period_;
    }
    auto scan = [request = MakeRequest(list), inotify = inotify_] { return Scan(request, inotify->get()); };
    stalled_.Start(kLongestScan);
    ScanResult result = co_await Offload(loop_, std::move(scan));
    stalled_.Stop();
    if (result.needs_listing) {
      next_listing_ = loop_.Now();
      co_return;
    }
    // A mount raises no event.
    if (result.awaits_mount) next_listing_ = std::min(next_listing_, began + kRescanWithoutEvents);
    AdoptWatches(result, list);
    if (result.problem.empty()) {
      if (mounts_ != result.mounts) store_.checkpoints().Save(kManifestMounts, root_, StoreMounts(result.mounts));
      mounts_ = std::move(result.mounts);
      Apply(std::move(result.files), began);
    } else {
      // Files that went with their folder were not removed.
      for (const auto& [path, unsettled] : std::exchange(unsettled_, {})) store_.catalogue().Mark(path, std::nullopt);
    }
    Publish(result.problem);
    listings_ended_ = listings_begun_;
    scanned_.Notify();
  }

  ScanRequest MakeRequest(bool list) {
    const TimePoint now = loop_.Now();
    const auto inside = stamps_.lower_bound(root_ + "/");
    ScanRequest request{
        .root = root_,
        .root_was_file = stamps_.contains(root_),
        .root_held_files = inside != stamps_.end() && inside->first.starts_with(root_ + "/"),
        .list = list,
        .from = store_.OriginOf(""),
        .mounts = mounts_,
    };
    if (list) {
      for (const auto& [path, stamp] : stamps_) {
        request.paths[path] = {.stamp = stamp, .in_use = store_.catalogue().GoodVersion(path) != nullptr};
      }
    }
    for (const std::string& path : std::exchange(dirty_, {})) request.paths[path].stamp.reset();
    std::erase_if(written_at_, [&](const auto& entry) { return now - entry.second > kLongestWritePause; });
    for (const auto& [path, at] : written_at_) {
      if (list || request.paths.contains(path)) request.paths[path].maybe_writing = true;
    }
    for (auto& [path, hint] : request.paths) {
      const auto unsettled = unsettled_.find(path);
      hint.accept_empty = unsettled != unsettled_.end() && now - unsettled->second.since >= kSettleTime;
    }
    return request;
  }

  void AdoptWatches(ScanResult& result, bool listed) {
    if (!result.watch_problem.empty()) DoWithoutEvents(result.watch_problem);
    std::set<int> watches = {result.folder_watch};
    for (const PathHook& hook : result.hooks) watches.insert(hook.watch);
    watches.erase(-1);
    if (listed) {
      for (const int watch : std::exchange(watches_, {})) {
        if (!watches.contains(watch)) inotify_rm_watch(inotify_->get(), watch);
      }
      hooks_.clear();
    }
    watches_.merge(watches);
    hooks_.merge(result.hooks);
    folder_watch_ = result.folder_watch;
  }

  void Apply(std::map<std::string, Sighting> files, TimePoint began) {
    Catalogue& catalogue = store_.catalogue();
    std::vector<std::string> gone;
    // These come first, so that a file under a new name is known to have been renamed.
    for (const auto& [path, sighting] : files) {
      if (sighting.kind != Sighting::Kind::kAbsent) continue;
      const TimePoint due = Unsettle(path, FileState::kRemoved).since + kSettleTime;
      // What was removed while the agent was down must not start for a moment.
      if (due <= began || !published_ || catalogue.GoodVersion(path) == nullptr) {
        gone.push_back(path);
      } else {
        LookAgain(path, due);
      }
    }
    // Of a pod and a copy that spells out its UID, the pod comes first.
    for (const bool copies : {false, true}) {
      for (auto& [path, sighting] : files) {
        if (sighting.kind == Sighting::Kind::kAbsent || SetsUid(sighting) != copies) continue;
        Take(path, std::exchange(sighting, {}));
      }
    }
    for (const std::string& path : gone) {
      catalogue.Forget(path);
      unsettled_.erase(path);
      stamps_.erase(path);
      moved_in_.erase(path);
    }
  }

  void Take(const std::string& path, Sighting sighting) {
    Catalogue& catalogue = store_.catalogue();
    const bool is_whole = moved_in_.erase(path) > 0;
    if (sighting.kind == Sighting::Kind::kWriting) {
      catalogue.Identify(path, sighting.identity);
      // The kernel reports a close just before the writer stops counting, and a link's target may have no events.
      return PollUnfinished(path, FileWait::kWriter);
    }
    if (sighting.reading && !is_whole && AwaitsAppends(path, sighting)) return;
    stamps_[path] = sighting.stamp;
    if (sighting.kind == Sighting::Kind::kSkipped) catalogue.Skip(path, std::move(sighting.skip_reason));
    if (sighting.reading) {
      const Catalogue::Answer answer = catalogue.Offer(path, std::move(*sighting.reading));
      if (answer == Catalogue::Answer::kAwaitsRuntime) return PollUnfinished(path, FileWait::kRuntime);
      if (answer == Catalogue::Answer::kUidInUse) stamps_[path].reset();
    }
    unsettled_.erase(path);
  }

  void PollUnfinished(const std::string& path, FileWait wait) {
    const TimePoint since = Unsettle(path, FileState::kWriting, wait).since;
    // A look that is on its way is the end of a burst of writes.
    if (look_at_.contains(path) && look_at_.at(path) <= loop_.Now() + kWriteBurst) return;
    LookAgain(path, loop_.Now() + std::clamp<Duration>(loop_.Now() - since, 2ms, kSettleTime));
  }

  // Between two appends a file is closed and may be valid, so only time tells it from one that has dropped a pod.
  bool AwaitsAppends(const std::string& path, const Sighting& sighting) {
    const FileContents* earlier = store_.catalogue().EarlierVersion(path, *sighting.reading);
    if (earlier == nullptr || !sighting.stamp || !IsCutShort(*earlier, *sighting.reading)) return false;
    const auto known = unsettled_.find(path);
    // The file's age goes by the wall clock, so it is read once for each version.
    const Duration age = std::clamp<Duration>(loop_.WallNow() - ModifiedAt(*sighting.stamp), 0s, append_pause_);
    const bool same = known != unsettled_.end() && known->second.cut_short == sighting.stamp;
    const TimePoint finished_at = same ? known->second.finished_at : loop_.Now() + append_pause_ - age;
    if (finished_at <= loop_.Now()) return false;
    store_.catalogue().Identify(path, sighting.reading->contents.identity);
    Unsettled& unsettled = Unsettle(path, FileState::kWriting, FileWait::kAppends);
    unsettled.cut_short = sighting.stamp;
    unsettled.finished_at = finished_at;
    LookAgain(path, finished_at);
    return true;
  }

  Unsettled& Unsettle(const std::string& path, FileState state, FileWait wait = FileWait::kWriter) {
    stamps_[path].reset();
    store_.catalogue().Mark(path, state, wait);
    Unsettled& unsettled = unsettled_[path];
    if (unsettled.state != state) unsettled = {state, loop_.Now()};
    return unsettled;
  }

  void Publish(std::string problem) {
    problem_ = std::move(problem);
    published_ = true;
    store_.Publish(root_, problem_);
  }

  void DoWithoutEvents(std::string_view why) {
    if (period_ <= kRescanWithoutEvents) return;
    period_ = kRescanWithoutEvents;
    next_listing_ = loop_.Now();
    log::Warn("cannot watch {} ({}), so it is read every {}", root_, why, FormatDuration(period_));
  }

  UvLoop& loop_;
  std::string root_;
  Duration period_;
  Duration append_pause_;
  ManifestStore& store_;
  std::shared_ptr<UniqueFd> inotify_;  // Shared with the scan under way.
  std::optional<FdWatch> readable_;
  std::vector<FileNotice> notices_;
  int folder_watch_ = -1;
  std::set<int> watches_;
  std::set<PathHook> hooks_;
  std::map<std::string, std::optional<FileStamp>> stamps_;  // Every known file.
  std::set<std::string> dirty_;
  std::map<std::string, TimePoint> written_at_;
  std::set<std::string> moved_in_;  // Renamed into place and not read yet, and so known to be whole.
  std::map<std::string, Unsettled> unsettled_;
  std::map<std::string, TimePoint> look_at_;
  std::set<std::pair<TimePoint, std::string>> looks_;  // The same, by time.
  std::optional<KnownMounts> mounts_;
  TimePoint next_listing_;
  uint64_t listings_begun_ = 0;
  uint64_t listings_ended_ = 0;
  std::string problem_;
  bool published_ = false;
  Timer stalled_;
  Condition woken_;
  Condition scanned_;
  TaskGroup tasks_;
};

FileSource::FileSource(UvLoop& loop, const SourceSettings& settings, ManifestStore& store, Duration append_pause)
    : watcher_(std::make_unique<Watcher>(loop, settings, store, append_pause)) {}

FileSource::~FileSource() = default;

Task<> FileSource::Rescan() { return watcher_->Rescan(); }

}  // namespace podloop
