#include "agent/debug/event_journal.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "agent/debug/timeline.h"
#include "base/text.h"
#include "base/words.h"

namespace podloop::debug {
namespace {

constexpr auto kKeptKinds =
    std::to_array({Event::Kind::kNormal, Event::Kind::kWarning, Event::Kind::kManifest, Event::Kind::kPleg});
// What the times, the count and the punctuation of a stored entry take.
constexpr size_t kEntryOverhead = 40;

std::string SlotOf(uint64_t sequence) { return std::to_string(sequence % EventJournal::kSegments); }

int64_t ToMillis(WallTime time) {
  return std::chrono::floor<std::chrono::milliseconds>(time.time_since_epoch()).count();
}

WallTime FromMillis(int64_t millis) {
  return WallTime(std::chrono::milliseconds(std::clamp<int64_t>(millis, 0, ToMillis(WallTime::max()))));
}

}  // namespace

EventJournal::EventJournal(Loop& loop, Checkpoints& checkpoints)
    : loop_(loop), checkpoints_(checkpoints), writes_paid_until_(loop.Now()), reader_(loop, 1), write_(loop, [this] {
        Save();
      }) {
  checkpoints_.Load(kKind, [this](const Checkpoints::Record& record) {
    const JsonView segment(record.data);
    const auto sequence = static_cast<uint64_t>(segment["sequence"].Int());
    WallTime& latest = sealed_[sequence];
    const bool newest = sequence >= sequence_;
    if (newest) {
      sequence_ = sequence;
      open_.clear();
      open_bytes_ = 0;
    }
    for (const JsonView stored : segment["events"].Items()) {
      Entry entry = Decode(stored);
      latest = std::max(latest, entry.at);
      if (newest) Append(std::move(entry));
    }
  });
  // Lost events are nothing that an operator could mend.
  checkpoints_.KeepSetAsideOnly(kKind, {});
  // Going on with the newest segment keeps a run of restarts from pushing out all the others.
  if (open_bytes_ < kSegmentBytes) {
    sealed_.erase(sequence_);
  } else {
    ++sequence_;
    open_ = std::vector<Entry>();
    open_bytes_ = 0;
  }
}

void EventJournal::Add(const Pod* pod, const Event& event) {
  if (std::ranges::count(kKeptKinds, event.kind) == 0) return;
  const WallTime now = loop_.WallNow();
  std::string text =
      fmt::format("{}\n{}\n{}\n{}\n{}\n", Name(event.kind), pod != nullptr ? pod->FullName() : "",
                  pod != nullptr && pod->IsFromApp() ? pod->origin : event.app, event.reason, event.container);
  // A probe's output may differ at each failure.
  const uint64_t key =
      Fingerprint(text + (event.failed_probe ? std::string(Name(*event.failed_probe)) : event.message));
  text += words::Shorten(event.message, Timeline::kMessageBytes);
  text.shrink_to_fit();

  const auto same = std::ranges::find_if(
      open_, [&](const Entry& entry) { return entry.key == key && now >= entry.at && now - entry.at <= kRepeatDelay; });
  if (same != open_.end()) {
    open_bytes_ = open_bytes_ + text.size() - same->text.size();
    *same = {key, now, same->first_at, same->count + 1, std::move(text)};
    WriteWithin(kRepeatDelay);
    return;
  }
  if (open_bytes_ >= kMostSegmentBytes && loop_.Now() >= NextWriteAllowed()) Save();
  // A storm of pods' events must not cost the story of a release.
  if (open_bytes_ >= kMostSegmentBytes + (pod == nullptr ? kMostSegmentBytes / 8 : 0)) {
    ++dropped_;
    WriteWithin(kNewsDelay);
    return;
  }
  Append({key, now, now, 1, std::move(text)});
  const bool repeat = loop_.Now() - sealed_at_ <= kRepeatDelay && std::ranges::binary_search(sealed_keys_, key);
  WriteWithin(repeat ? kRepeatDelay : kNewsDelay);
}

void EventJournal::Append(Entry entry) {
  open_bytes_ += entry.text.size() + kEntryOverhead;
  open_.push_back(std::move(entry));
}

void EventJournal::WriteWithin(Duration delay) {
  unsaved_ = true;
  write_.StartNoLaterThan(std::max(loop_.Now() + delay, NextWriteAllowed()));
}

void EventJournal::Save() {
  if (!std::exchange(unsaved_, false)) return;
  write_.Stop();
  writes_paid_until_ = std::max(writes_paid_until_, loop_.Now()) + kWritePeriod;
  if (dropped_ > 0) {
    Append({0, loop_.WallNow(), loop_.WallNow(), 1,
            fmt::format("Warning\n\n\nEventsDropped\n\n{} came too fast to be stored",
                        words::Count(std::exchange(dropped_, 0), "event"))});
  }
  json::value segment = json::object{{"sequence", sequence_}};
  json::array& events = segment.get_object()["events"].emplace_array();
  events.reserve(open_.size());
  for (const Entry& entry : open_) events.push_back(Encode(entry));
  checkpoints_.Save(kKind, SlotOf(sequence_), segment);
  std::erase_if(sealed_, [this](const auto& sealed) { return sealed.first + kSegments <= sequence_; });
  if (open_bytes_ < kSegmentBytes) return;

  sealed_[sequence_++] = std::ranges::max(open_, {}, &Entry::at).at;
  sealed_keys_.resize(open_.size());
  std::ranges::transform(open_, sealed_keys_.begin(), &Entry::key);
  std::ranges::sort(sealed_keys_);
  sealed_at_ = loop_.Now();
  open_ = std::vector<Entry>();
  open_bytes_ = 0;
}

Task<std::vector<NodeEvent>> EventJournal::Read(WallTime since, std::function<bool(const NodeEvent&)> wanted) {
  // Readers share the disk with the records that pods wait for.
  const Semaphore::Permit turn = co_await reader_.Acquire();
  std::vector<NodeEvent> events;
  const auto offer = [&](const Entry& entry) {
    if (entry.at < since) return;
    if (NodeEvent event = Unpack(entry); wanted(event)) events.push_back(std::move(event));
  };
  for (const Entry& entry : open_) offer(entry);
  const std::map<uint64_t, WallTime> sealed = sealed_;
  for (const auto& [sequence, latest] : sealed) {
    if (latest < since) continue;
    const Result<Checkpoints::Record> record = co_await checkpoints_.Read(kKind, SlotOf(sequence));
    if (!record || !std::cmp_equal(JsonView(record->data)["sequence"].Int(), sequence)) continue;
    for (const JsonView stored : JsonView(record->data)["events"].Items()) offer(Decode(stored));
  }
  co_return events;
}

json::value EventJournal::Encode(const Entry& entry) {
  return json::array{ToMillis(entry.at), ToMillis(entry.first_at), entry.count, entry.text};
}

EventJournal::Entry EventJournal::Decode(JsonView stored) {
  const json::array& fields = stored.Items();
  const auto field = [&](size_t index) { return index < fields.size() ? JsonView(fields[index]) : JsonView(); };
  return {0, FromMillis(field(0).Int()), FromMillis(field(1).Int()), static_cast<uint32_t>(field(2).Int(1)),
          field(3).String()};
}

NodeEvent EventJournal::Unpack(const Entry& entry) {
  std::string_view rest = entry.text;
  const auto next_line = [&rest] {
    std::string line(rest.substr(0, rest.find('\n')));
    rest.remove_prefix(std::min(rest.size(), line.size() + 1));
    return line;
  };
  const std::string kind_name = next_line();
  const auto* kind = std::ranges::find(kKeptKinds, kind_name, [](Event::Kind each) { return Name(each); });
  NodeEvent unpacked{next_line(), {entry.at, entry.first_at, entry.count, {}}};
  Event& event = unpacked.entry.event;
  event.kind = kind != kKeptKinds.end() ? *kind : Event::Kind::kNormal;
  event.app = next_line();
  event.reason = next_line();
  event.container = next_line();
  event.message = rest;
  return unpacked;
}

}  // namespace podloop::debug
