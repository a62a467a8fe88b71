#include "agent/sources/file_source.h"

#include "base/log.h"

namespace podloop {
namespace {

constexpr CheckpointKind kManifestMounts{"manifest-mounts", 1};

}  // namespace

FileSource::FileSource(UvLoop& loop, const SourceSettings& settings, ManifestStore& store, Duration append_pause)
    : loop_(loop),
      root_(WithoutTrailingSlashes(settings.static_pod_path)),
      period_(settings.file_check_frequency),
      store_(store),
      watch_(loop, root_, [this] { woken_.Notify(); }),
      intake_(loop, store.catalogue(), schedule_, append_pause),
      stalled_(loop, [this] { Publish("it has not answered for " + FormatDuration(kLongestScan)); }),
      woken_(loop),
      scanned_(loop) {
  if (!watch_.problem().empty()) DoWithoutEvents(watch_.problem());
  store_.checkpoints().Load(kManifestMounts, [this](const Checkpoints::Record& record) {
    if (record.name != root_) return store_.checkpoints().Erase(kManifestMounts, record.name);
    mounts_ = LoadMounts(record.data);
  });
  tasks_.Spawn(Run());
}

Task<> FileSource::Rescan() {
  const uint64_t wanted = listings_begun_ + 1;
  const TimePoint deadline = loop_.Now() + kLongestScan;
  schedule_.ListBy(loop_.Now());
  woken_.Notify();
  while (listings_ended_ < wanted && loop_.Now() < deadline) co_await scanned_.WaitUntil(deadline);
}

Task<> FileSource::Run() {
  while (true) {
    watch_.Deliver(schedule_, intake_.Knows(root_), loop_.Now());
    if (const TimePoint next = schedule_.NextScan(); next > loop_.Now()) {
      co_await woken_.WaitUntil(next);
    } else {
      co_await ScanOnce(/*list=*/schedule_.next_listing() <= loop_.Now() || !problem_.empty());
    }
  }
}

Task<> FileSource::ScanOnce(bool list) {
  const TimePoint began = loop_.Now();
  if (list) {
    ++listings_begun_;
    schedule_.SetNextListing(began + period_);
  }
  ScanRequest request = intake_.MakeRequest(root_, list);
  request.from = store_.OriginOf("");
  request.mounts = mounts_;
  auto scan = [request = std::move(request), inotify = watch_.inotify()] { return Scan(request, inotify->get()); };
  stalled_.Start(kLongestScan);
  ScanResult result = co_await Offload(loop_, std::move(scan));
  stalled_.Stop();
  if (result.needs_listing) co_return schedule_.ListBy(loop_.Now());
  // A mount raises no event.
  if (result.awaits_mount) schedule_.ListBy(began + kRescanWithoutEvents);
  if (!result.watch_problem.empty()) DoWithoutEvents(result.watch_problem);
  watch_.Adopt(result, list);
  if (result.problem.empty()) {
    if (mounts_ != result.mounts) store_.checkpoints().Save(kManifestMounts, root_, StoreMounts(result.mounts));
    mounts_ = std::move(result.mounts);
    intake_.Take(std::move(result.files), began, /*at_start_up=*/!published_);
  } else {
    intake_.NoteUnreadableRoot();
  }
  Publish(result.problem);
  listings_ended_ = listings_begun_;
  scanned_.Notify();
}

void FileSource::Publish(std::string problem) {
  problem_ = std::move(problem);
  published_ = true;
  store_.Publish(root_, problem_);
}

void FileSource::DoWithoutEvents(std::string_view why) {
  if (period_ <= kRescanWithoutEvents) return;
  period_ = kRescanWithoutEvents;
  schedule_.ListBy(loop_.Now());
  log::Warn("cannot watch {} ({}), so it is read every {}", root_, why, FormatDuration(period_));
}

}  // namespace podloop
