#include "agent/releases/evidence.h"

#include <algorithm>

#include "agent/releases/ledger_codec.h"
#include "base/text.h"

namespace podloop {
namespace {

constexpr CheckpointKind kEvidence{"evidence", 1};
constexpr int kLogLines = 200;
constexpr size_t kLogBytes = 16 << 10;
// A crash loop must push out neither another revision's last words nor another pod's.
constexpr size_t kMostPerContainerOfRevision = 3;
constexpr size_t kMostPerPod = 40;
constexpr size_t kMostEntries = 2000;
constexpr size_t kBlockBytes = 4096;
constexpr size_t kEnvelopeBytes = 100;

json::value StoreEvidence(std::string_view name, int revision, const Pod& pod, const Instance& instance,
                          std::string_view log) {
  return json::object{
      {"pod", name},
      {"revision", revision},
      {"uid", pod.uid.value},
      {"container", instance.name},
      {"id", instance.id.value},
      {"attempt", instance.attempt},
      {"image", instance.image},
      {"exitCode", instance.exit_code},
      {"reason", instance.reason},
      {"message", ValidUtf8(instance.message)},
      {"startedAt", StoreTime(instance.started_at)},
      {"finishedAt", StoreTime(instance.finished_at)},
      {"log", ValidUtf8(log)},
  };
}

ExitEvidence LoadOneEvidence(JsonView stored) {
  return {
      .revision = static_cast<int>(stored["revision"].Int()),
      .pod = PodUid(stored["uid"].String()),
      .container = stored["container"].String(),
      .id = ContainerId(stored["id"].String()),
      .attempt = static_cast<int>(stored["attempt"].Int()),
      .image = stored["image"].String(),
      .exit_code = static_cast<int>(stored["exitCode"].Int()),
      .reason = stored["reason"].String(),
      .message = stored["message"].String(),
      .started_at = LoadTime(stored["startedAt"]),
      .finished_at = LoadTime(stored["finishedAt"]),
      .log = stored["log"].String(),
  };
}

// Attempts alone cannot tell, since they start again when a revision is brought back.
bool Precedes(const ExitEvidence& a, const ExitEvidence& b) {
  return a.pod == b.pod && a.container == b.container && a.attempt < b.attempt && a.finished_at <= b.finished_at;
}

}  // namespace

EvidenceStore::EvidenceStore(ReleaseParts& parts, int64_t budget_bytes) : parts_(parts), budget_bytes_(budget_bytes) {
  parts_.checkpoints.Load(kEvidence, [this](Checkpoints::Record record) {
    if (const auto serial = ParseNumber<uint64_t>(record.name)) Index(*serial, record.data);
  });
  std::ranges::sort(entries_, {}, &Entry::serial);
  Trim();
}

Task<> EvidenceStore::Keep(std::string name, int revision, PodPtr pod, Instance instance) {
  const auto is_kept = [&] { return std::ranges::count(entries_, Fingerprint(instance.id.value), &Entry::id) > 0; };
  if (budget_bytes_ <= 0 || is_kept()) co_return;
  const std::string log = co_await parts_.host.last_log(pod, instance, kLogLines, kLogBytes);
  if (is_kept()) co_return;
  const json::value stored = StoreEvidence(name, revision, *pod, instance, log);
  parts_.checkpoints.Save(kEvidence, std::to_string(last_serial_ + 1), stored);
  Index(last_serial_ + 1, stored);
  const Entry added = entries_.back();
  const auto of_pod = [&](const Entry& entry) { return entry.name == added.name; };
  const auto of_container = [&](const Entry& entry) {
    return of_pod(entry) && entry.revision == revision && entry.container == added.container;
  };
  DropOldest(of_container, kMostPerContainerOfRevision);
  DropOldest(of_pod, kMostPerPod);
  Trim();
}

Task<std::vector<ExitEvidence>> EvidenceStore::Load(std::string name) {
  std::vector<uint64_t> serials;
  const uint64_t wanted = Fingerprint(name);
  for (const Entry& entry : entries_) {
    if (entry.name == wanted) serials.push_back(entry.serial);
  }
  std::vector<ExitEvidence> found;
  for (const uint64_t serial : serials) {
    const auto record = co_await parts_.checkpoints.Read(kEvidence, std::to_string(serial));
    if (!record || JsonView(record->data)["pod"].Text() != name) continue;
    ExitEvidence evidence = LoadOneEvidence(record->data);
    // A worker that finds several ended instances at once may hand them over in any order.
    const auto newer = std::ranges::find_if(found.rbegin(), found.rend(),
                                            [&](const ExitEvidence& other) { return Precedes(evidence, other); });
    found.insert(newer.base(), std::move(evidence));
  }
  co_return found;
}

void EvidenceStore::Forget(std::string_view name) {
  DropOldest([gone = Fingerprint(name)](const Entry& entry) { return entry.name == gone; }, 0);
}

void EvidenceStore::Index(uint64_t serial, const json::value& stored) {
  const JsonView view(stored);
  const size_t blocks = (json::serialize(stored).size() + kEnvelopeBytes) / kBlockBytes + 1;
  entries_.push_back({serial, Fingerprint(view["pod"].Text()), Fingerprint(view["container"].Text()),
                      Fingerprint(view["id"].Text()), static_cast<int>(view["revision"].Int()),
                      static_cast<int>(blocks * kBlockBytes)});
  used_bytes_ += entries_.back().bytes;
  last_serial_ = std::max(last_serial_, serial);
}

void EvidenceStore::Trim() {
  size_t spare = 0;
  int64_t bytes = 0;
  for (auto entry = entries_.rbegin(); entry != entries_.rend() && spare < kMostEntries; ++entry, ++spare) {
    bytes += entry->bytes;
    if (bytes > budget_bytes_) break;
  }
  DropOldest([](const Entry&) { return true; }, spare);
}

void EvidenceStore::DropOldest(const std::function<bool(const Entry&)>& among, size_t spare) {
  size_t left = std::ranges::count_if(entries_, among);
  std::erase_if(entries_, [&](const Entry& entry) {
    if (left <= spare || !among(entry)) return false;
    --left;
    used_bytes_ -= entry.bytes;
    parts_.checkpoints.Erase(kEvidence, std::to_string(entry.serial));
    return true;
  });
}

}  // namespace podloop
