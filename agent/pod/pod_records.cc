#include "agent/pod/pod_records.h"

#include <algorithm>
#include <tuple>

#include "agent/pod/migration.h"
#include "agent/pod/record_codec.h"
#include "api/schema/pod_codec.h"

namespace podloop {
namespace {

bool StoppingTakesSpec(const Pod& pod) {
  return std::ranges::any_of(pod.spec.containers, [](const Container& container) {
    return container.role == ContainerRole::kSidecar || container.pre_stop;
  });
}

}  // namespace

PodPtr BarePod(PodUid uid, std::string ns, std::string name, Source source) {
  return std::make_shared<const Pod>(
      Pod{.uid = std::move(uid), .name = std::move(name), .ns = std::move(ns), .source = source});
}

std::optional<Source> SourceNamed(std::string_view name) {
  for (const Source source : kSources) {
    if (Name(source) == name) return source;
  }
  return std::nullopt;
}

bool StoredAlike(const Pod& last, const Pod& next) {
  if (&last == &next) return true;
  const auto identity = [](const Pod& pod) { return std::tie(pod.ns, pod.name, pod.source); };
  const auto how_it_stops = [](const Pod& pod) { return std::tie(pod.spec_json, pod.deleted_at, pod.deletion_grace); };
  const bool is_stored_whole = StoppingTakesSpec(last) || StoppingTakesSpec(next);
  return identity(last) == identity(next) && (!is_stored_whole || how_it_stops(last) == how_it_stops(next));
}

PodRecords::PodRecords(Checkpoints& checkpoints, std::string boot_id)
    : checkpoints_(checkpoints), boot_id_(std::move(boot_id)) {
  checkpoints_.Load(kKind, [this](const Checkpoints::Record& stored) {
    const JsonView data(stored.data);
    const PodUid uid(stored.name);
    StoredPod& found = unclaimed_[uid];
    const Result<PodPtr> whole = data["pod"] ? LoadPod(data["pod"]) : Error{};
    found.pod = whole ? *whole
                      : BarePod(uid, data["namespace"].String(), data["name"].String(),
                                SourceNamed(data["source"].Text()).value_or(Source::kApi));
    const bool same_boot = data["boot"].Text() == boot_id_;
    found.record = stored.version == 1 ? MigrateFormat1(data, same_boot) : DecodeRecord(data, same_boot);
    found.shown = stored.version == 1 ? DecodePodStatus(data["status"]) : DecodeShown(data["shown"]);
    NoteStop(uid, found.pod->IsFromManifest() && found.record.memory.parked);
  });
}

std::optional<StoredPod> PodRecords::Take(const PodUid& uid) {
  auto taken = unclaimed_.extract(uid);
  return taken ? std::optional(std::move(taken.mapped())) : std::nullopt;
}

void PodRecords::Save(const Pod& pod, const PodRecord& record, const PodStatus* shown) {
  json::object data = EncodeRecord(record);
  data.insert({{"namespace", pod.ns}, {"name", pod.name}, {"source", Name(pod.source)}, {"boot", boot_id_}});
  if (shown != nullptr) data["shown"] = EncodeShown(*shown);
  if (StoppingTakesSpec(pod)) data["pod"] = StorePod(pod);
  checkpoints_.Save(kKind, pod.uid.value, json::value(std::move(data)));
  NoteStop(pod.uid, pod.IsFromManifest() && record.memory.parked);
}

void PodRecords::Erase(const PodUid& uid) {
  checkpoints_.Erase(kKind, uid.value);
  NoteStop(uid, /*parked=*/false);
}

void PodRecords::NoteStop(const PodUid& uid, bool parked) {
  if (parked) {
    stopped_.insert(uid);
    lifted_.erase(uid);
  } else {
    lifted_.insert(stopped_.extract(uid));
  }
}

Task<Status> PodRecords::FlushLiftedStops() {
  while (!lifted_.empty()) {
    const PodUid uid = *lifted_.begin();
    const Status stored = co_await Flush(uid);
    if (!stored) co_return stored;
    lifted_.erase(uid);
  }
  co_return {};
}

}  // namespace podloop
