#include "agent/apps/plan/state_codec.h"

#include <array>

#include "agent/releases/ledger_codec.h"
#include "base/text.h"

namespace podloop::apps {
namespace {

// Each record lists its fields once, for a visitor that stores them and for one that loads them.
template <class T, class Record>
concept Of = std::is_same_v<std::remove_const_t<T>, Record>;

void VisitFields(Of<AppPod> auto& pod, auto& field) {
  field("uid", pod.uid.value);
  field("namespace", pod.ns);
  field("name", pod.name);
  field("workload", pod.workload);
  field("revision", pod.revision);
  field("version", pod.version);
  field("run", pod.run);
  field("job", pod.job);
  field("serial", pod.serial);
  field("index", pod.index);
  field("createdAt", pod.created_at);
  field("pinnedImages", pod.pinned_images);
  field("counted", pod.counted);
  field("parked", pod.parked);
  field("leaving", pod.leaving);
}

void VisitFields(Of<JobRun> auto& run, auto& field) {
  field("id", run.id);
  field("workload", run.workload);
  field("name", run.name);
  field("revision", run.revision);
  field("scheduled", run.scheduled);
  field("inDoubt", run.in_doubt);
  field("state", run.state);
  field("nextSerial", run.next_serial);
  field("succeeded", run.succeeded);
  field("failed", run.failed);
  field("setbacks", run.setbacks);
  field("doneIndexes", run.done_indexes);
  field("startedAt", run.started_at);
  field("setbackAt", run.setback_at);
  field("endedAt", run.ended_at);
  field("cause", run.cause);
}

void VisitFields(Of<std::pair<WallTime, WallTime>> auto& span, auto& field) {
  field("from", span.first);
  field("to", span.second);
}

void VisitFields(Of<CronMarks> auto& marks, auto& field) {
  field("terms", marks.terms);
  field("spans", marks.spans);
  field("last", marks.last);
}

void VisitFields(Of<Clearance> auto& clearance, auto& field) {
  field("imageIds", clearance.image_ids);
  field("pinnedImages", clearance.pinned_images);
  field("unscheduled", clearance.unscheduled);
}

void VisitFields(Of<ReleaseEvidence> auto& evidence, auto& field) {
  field("pod", evidence.pod);
  field("container", evidence.container);
  field("exitCode", evidence.exit_code);
  field("log", evidence.log);
}

void VisitFields(Of<AppRevision> auto& revision, auto& field) {
  field("number", revision.number);
  field("outcome", revision.outcome);
  field("restores", revision.restores);
  field("createdAt", revision.created_at);
  field("readyAt", revision.ready_at);
  field("cause", revision.cause);
  field("evidence", revision.evidence);
}

void VisitFields(Of<AppState> auto& state, auto& field) {
  field("salt", state.salt);
  field("folderHash", state.folder_hash);
  field("folderRevision", state.folder_revision);
  field("next", state.next);
  field("running", state.running);
  field("whole", state.whole);
  field("firstWhole", state.first_whole);
  field("goingBack", state.going_back);
  field("stopped", state.stopped);
  field("startsStrays", state.starts_strays);
  field("deleting", state.deleting);
  field("revisions", state.revisions);
  field("clearances", state.clearances);
  field("pinnedImages", state.pinned_images);
  field("pods", state.pods);
  field("runs", state.runs);
  field("crons", state.crons);
}

constexpr auto WordsFor(JobRun::State /*tag*/) {
  return std::to_array<std::string_view>({"open", "succeeded", "failed"});
}
constexpr auto WordsFor(AppRevision::Outcome /*tag*/) {
  return std::to_array<std::string_view>({"open", "ready", "failed", "rolledBack", "superseded"});
}

template <class T>
concept Mapping = requires { typename T::mapped_type; };

template <class T>
json::value Stored(const T& value) {
  if constexpr (std::is_same_v<T, std::string> || std::is_integral_v<T>) {
    return json::value(value);
  } else if constexpr (std::is_same_v<T, std::optional<int>>) {
    return json::value(*value);
  } else if constexpr (std::is_same_v<T, WallTime>) {
    return json::value(StoreTime(value));
  } else if constexpr (std::is_enum_v<T>) {
    return json::value(WordsFor(value).at(static_cast<size_t>(value)));
  } else if constexpr (Mapping<T>) {
    json::object members;
    for (const auto& [key, member] : value) members[fmt::to_string(key)] = Stored(member);
    return members;
  } else if constexpr (std::ranges::range<T>) {
    json::array items;
    for (const auto& item : value) items.push_back(Stored(item));
    return items;
  } else {
    json::object members;
    const auto store = [&]<class Field>(std::string_view key, const Field& field) {
      if (field != Field()) members[key] = Stored(field);
    };
    VisitFields(value, store);
    return members;
  }
}

template <class T>
T Loaded(JsonView stored) {
  T value{};
  if constexpr (std::is_same_v<T, std::string>) {
    value = stored.String();
  } else if constexpr (std::is_same_v<T, bool>) {
    value = stored.Bool();
  } else if constexpr (std::is_same_v<T, int> || std::is_same_v<T, std::optional<int>>) {
    if (stored) value = static_cast<int>(stored.Int());
  } else if constexpr (std::is_same_v<T, WallTime>) {
    value = LoadTime(stored);
  } else if constexpr (std::is_enum_v<T>) {
    const auto words = WordsFor(value);
    value = static_cast<T>((std::ranges::find(words, stored.Text()) - words.begin()) % words.size());
  } else if constexpr (Mapping<T>) {
    for (const auto& [key, member] : stored.Members()) {
      if constexpr (std::is_same_v<typename T::key_type, int>) {
        value[ParseNumber<int>(key).value_or(0)] = Loaded<typename T::mapped_type>(member);
      } else {
        value[key] = Loaded<typename T::mapped_type>(member);
      }
    }
  } else if constexpr (std::ranges::range<T>) {
    for (const JsonView item : stored.Items()) value.insert(value.end(), Loaded<typename T::value_type>(item));
  } else {
    const auto load = [&]<class Field>(std::string_view key, Field& field) { field = Loaded<Field>(stored[key]); };
    VisitFields(value, load);
  }
  return value;
}

}  // namespace

json::value StoreState(const AppState& state) { return Stored(state); }

AppState LoadState(JsonView stored) { return Loaded<AppState>(stored); }

}  // namespace podloop::apps
