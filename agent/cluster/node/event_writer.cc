#include "agent/cluster/node/event_writer.h"

#include <algorithm>

#include "base/log.h"
#include "base/text.h"

namespace podloop {
namespace {

constexpr size_t kFoldFrom = 10;
constexpr Duration kFoldWindow = 10min;
constexpr size_t kMaxMessageBytes = 2048;
constexpr size_t kMaxObjectName = 236;  // Leaves room for the suffix in a name of 253.

std::string_view ListHolding(const Container* container) {
  if (container == nullptr || container->role == ContainerRole::kRegular) return "containers";
  return container->role == ContainerRole::kEphemeral ? "ephemeralContainers" : "initContainers";
}

}  // namespace

template <class Value>
Value& EventWriter::Recent<Value>::operator[](uint64_t key) {
  if (const auto found = places_.find(key); found != places_.end()) {
    order_.splice(order_.begin(), order_, found->second);
  } else {
    places_[key] = order_.emplace(order_.begin(), key, Value());
  }
  if (order_.size() > kMaxRemembered) {
    places_.erase(order_.back().first);
    order_.pop_back();
  }
  return order_.front().second;
}

EventWriter::EventWriter(ApiServer& api, std::string node_name, Recorder& recorder)
    : api_(api),
      node_name_(std::move(node_name)),
      queued_(api.loop()),
      events_(recorder.Subscribe([this](const Pod* pod, const Event& event) { Record(pod, event); })) {
  tasks_.Spawn(WriteForever());
}

void EventWriter::Record(const Pod* pod, const Event& event) {
  if (event.kind != Event::Kind::kNormal && event.kind != Event::Kind::kWarning) return;
  const std::string type = event.kind == Event::Kind::kWarning ? "Warning" : "Normal";
  const std::string object = (pod != nullptr ? pod->uid.value : "") + "\n" + type;
  const std::string kind = object + "\n" + event.reason;
  std::string message = ValidUtf8(std::string_view(event.message).substr(0, kMaxMessageBytes));
  const bool folded = IsOneOfMany(Fingerprint(kind), message);
  Series& series = series_[Fingerprint(folded ? kind : kind + "\n" + event.container + "\n" + message)];
  if (folded) message.insert(0, "(combined from similar events): ");
  const WallTime now = api_.loop().WallNow();
  if (series.count++ == 0) series.first_at = DistinctTime(now);
  if (queue_.size() >= kMaxQueued || !budgets_[Fingerprint(object)].limit.TryTake(api_.loop().Now())) {
    ++dropped_;
    return;
  }

  const std::string& subject = pod != nullptr ? pod->name : node_name_;
  const std::string name =
      fmt::format("{}.{:x}", subject.substr(0, subject.find_last_not_of(".-", kMaxObjectName - 1) + 1),
                  series.first_at.time_since_epoch().count());
  const json::object body{{"apiVersion", "v1"},
                          {"kind", "Event"},
                          {"metadata", json::object{{"name", name}}},
                          {"involvedObject", Involved(pod, event.container)},
                          {"reason", event.reason},
                          {"message", message},
                          {"type", type},
                          {"count", series.count},
                          {"firstTimestamp", FormatTime(series.first_at)},
                          {"lastTimestamp", FormatTime(now)},
                          {"source", json::object{{"component", "kubelet"}, {"host", node_name_}}},
                          {"reportingComponent", "kubelet"},
                          {"reportingInstance", node_name_}};
  queue_.push_back(
      {pod != nullptr ? pod->ns : "default", name, json::serialize(body), std::exchange(series.sent, true)});
  queued_.Notify();
}

// Names are made of it, and must differ even if the clock has not moved.
WallTime EventWriter::DistinctTime(WallTime now) {
  const bool clock_was_set_back = last_first_at_ - now >= 1s;
  last_first_at_ = clock_was_set_back ? now : std::max(now, last_first_at_ + 1ns);
  return last_first_at_;
}

bool EventWriter::IsOneOfMany(uint64_t kind, std::string_view message) {
  Similar& similar = similar_[kind];
  const TimePoint now = api_.loop().Now();
  if (now - std::exchange(similar.last_at, now) > kFoldWindow) similar.messages.clear();
  const uint64_t fingerprint = Fingerprint(message);
  if (std::ranges::count(similar.messages, fingerprint) != 0) return false;
  if (similar.messages.size() + 1 >= kFoldFrom) return true;
  similar.messages.push_back(fingerprint);
  return false;
}

json::object EventWriter::Involved(const Pod* pod, const std::string& container) const {
  // `kubectl describe node` looks for the node's name in place of its uid.
  if (pod == nullptr) return {{"kind", "Node"}, {"name", node_name_}, {"uid", node_name_}};
  json::object involved{
      {"apiVersion", "v1"}, {"kind", "Pod"}, {"namespace", pod->ns}, {"name", pod->name}, {"uid", pod->uid.value}};
  if (!container.empty()) {
    involved["fieldPath"] = fmt::format("spec.{}{{{}}}", ListHolding(pod->FindContainer(container)), container);
  }
  return involved;
}

Task<> EventWriter::WriteForever() {
  for (RetryDelay delay(1s, 20s);;) {
    while (queue_.empty()) co_await queued_.Wait();
    const Status written = co_await Write(queue_.front());
    if (written.Is(Code::kUnavailable)) {
      co_await api_.Pause(delay.Next(api_.loop()));
      continue;
    }
    if (!written) {
      ++dropped_;
      log::Debug("dropped event {}: {}", queue_.front().name, written.error().message);
    }
    delay.Reset();
    queue_.pop_front();
  }
}

Task<Status> EventWriter::Write(Queued event) {
  constexpr auto kEvents = ApiServer::Traffic::kEvents;
  ApiServer::Answer answer = Error{"it has not been created", Code::kNotFound};
  if (event.exists)
    answer = co_await api_.Call({"PATCH", CorePath(event.ns, "events", event.name), event.body}, kEvents);
  if (answer.Is(Code::kNotFound))
    answer = co_await api_.Call({"POST", CorePath(event.ns, "events"), event.body}, kEvents);
  if (answer || answer.Is(Code::kAlreadyExists)) co_return Status();
  co_return answer.error();
}

}  // namespace podloop
