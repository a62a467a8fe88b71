#include "test/fakeapi/fake_api.h"

#include <fmt/core.h>

#include "base/text.h"

namespace podloop {
namespace {

json::object StatusObject(int code, std::string_view message) {
  return {{"kind", "Status"}, {"code", code}, {"message", message}};
}

ApiReply Failure(int code, std::string_view message) { return {code, json::serialize(StatusObject(code, message))}; }
ApiReply NoSuchResource() { return Failure(404, "the server could not find the requested resource"); }
ApiReply Success(JsonView object, int code = 200) { return {code, json::serialize(object.Value())}; }

json::object Nested(std::string_view key, json::value value) { return {{key, std::move(value)}}; }

std::string WatchLine(std::string_view type, const json::value& object) {
  return fmt::format("{{\"type\":\"{}\",\"object\":{}}}\n", type, json::serialize(object));
}

// What the client sees of a request that the fault keeps from being carried out.
std::optional<Result<ApiReply>> Rejection(FakeApi::Fault fault) {
  if (fault == FakeApi::Fault::kRefused) return Error{"connection refused", Code::kUnavailable};
  if (fault == FakeApi::Fault::kForbidden) return Failure(403, "forbidden");
  if (fault == FakeApi::Fault::kThrottled) return ApiReply{429, "Too many requests", 1s};
  return std::nullopt;
}

Error Broken() { return {"connection reset by peer", Code::kUnavailable}; }

}  // namespace

FakeApi::Target FakeApi::ParseTarget(std::string_view path) {
  const size_t mark = std::min(path.find('?'), path.size());
  Target target{.query = ParseQuery(path.substr(std::min(mark + 1, path.size()))).value()};
  std::vector<std::string_view> parts = Split(path.substr(1, mark - 1), '/');
  const bool is_core = parts.at(0) == "api";
  target.group_version = is_core ? std::string(parts.at(1)) : fmt::format("{}/{}", parts.at(1), parts.at(2));
  parts.erase(parts.begin(), parts.begin() + (is_core ? 2 : 3));
  if (!parts.empty() && parts[0] == "namespaces") {
    target.key.ns = parts.at(1);
    parts.erase(parts.begin(), parts.begin() + 2);
  }
  parts.resize(3);
  target.key.resource = parts[0];
  target.key.name = parts[1];
  target.subresource = parts[2];
  return target;
}

bool FakeApi::Selects(const Target& target, const ObjectStore::Key& key, JsonView object) {
  if (key.resource != target.key.resource || (!target.key.ns.empty() && key.ns != target.key.ns)) return false;
  const std::vector<std::string_view> sides = Split(target.query.Get("fieldSelector"), '=');
  if (sides.empty()) return true;
  const bool negated = sides[0].ends_with('!');
  for (const std::string_view field : Split(sides[0].substr(0, sides[0].find('!')), '.')) object = object[field];
  return (object.Text() == sides.at(1)) != negated;
}

Task<FakeApi::Fault> FakeApi::Arrive(ApiRequest request) {
  co_await Sleep(loop_, latency);
  if (down_) co_return Fault::kRefused;
  const Fault met = fault ? fault(request) : Fault::kNone;
  if (met == Fault::kHang) co_await Condition(loop_).Wait();
  co_return met;
}

Task<Result<ApiReply>> FakeApi::Send(ApiRequest request) {
  const Fault met = co_await Arrive(request);
  if (auto rejection = Rejection(met)) co_return std::move(*rejection);
  ApiReply reply = Serve(request);
  co_await Sleep(loop_, latency);
  if (met == Fault::kReplyLost) co_return Broken();
  co_return reply;
}

Task<Result<ApiReply>> FakeApi::Stream(std::string path, std::function<void(std::string_view)> on_bytes) {
  const ApiRequest request{.path = path};
  const Fault met = co_await Arrive(request);
  if (auto rejection = Rejection(met)) co_return std::move(*rejection);
  if (met == Fault::kReplyLost) co_return Broken();
  const Target target = ParseTarget(path);
  if (!IsServed(target)) co_return NoSuchResource();
  ++served["WATCH " + target.key.resource];
  const std::unique_ptr<int, decltype([](int* count) { --*count; })> open(&++open_watches);
  const TimePoint end = loop_.Now() + Seconds(ParseNumber<int>(target.query.Get("timeoutSeconds")).value());
  const uint64_t outages = outages_;
  const uint64_t epoch = watch_epoch_;
  uint64_t sent = ParseNumber<uint64_t>(target.query.Get("resourceVersion")).value();
  for (TimePoint bookmark = loop_.Now() + 1min; loop_.Now() < end;) {
    if (epoch != watch_epoch_) co_await Condition(loop_).Wait();
    if (outages != outages_) co_return Broken();
    if (sent < store.compacted_version()) {
      on_bytes(WatchLine("ERROR", StatusObject(410, "too old resource version")));
      break;
    }
    std::string bytes;
    for (const ObjectStore::Change& change : store.changes()) {
      if (change.version > sent && Selects(target, change.key, change.object)) {
        bytes += WatchLine(change.type, change.object);
      }
    }
    sent = store.version();
    if (loop_.Now() >= bookmark) {
      bytes += WatchLine("BOOKMARK", Nested("metadata", Nested("resourceVersion", json::string(std::to_string(sent)))));
      bookmark = loop_.Now() + 1min;
    }
    // In two pieces, since HTTP chunks need not end where events do.
    if (!bytes.empty()) on_bytes(std::string_view(bytes).substr(0, bytes.size() / 2));
    if (!bytes.empty()) on_bytes(std::string_view(bytes).substr(bytes.size() / 2));
    if (sent == store.version()) co_await store.changed().WaitUntil(std::min(bookmark, end));
    co_await Sleep(loop_, latency);
  }
  co_return ApiReply();
}

ApiReply FakeApi::Serve(const ApiRequest& request) {
  const Target target = ParseTarget(request.path);
  if (!IsServed(target)) return NoSuchResource();
  ++served[request.method + " " + target.key.resource + (target.subresource.empty() ? "" : "/" + target.subresource)];
  if (auto reply = intercept ? intercept(request) : std::nullopt) return std::move(*reply);
  if (target.key.resource.empty()) return Discover(target);
  const auto body = ParseJson(request.body.empty() ? "{}" : request.body);
  if (!body) return Failure(400, body.error().message);
  if (target.key.name.empty()) return request.method == "POST" ? Create(target.key, *body) : List(target);
  if (!store.Find(target.key)) return Failure(404, target.key.resource + " \"" + target.key.name + "\" not found");
  if (request.method == "GET") return Success(store.Find(target.key));
  if (request.method == "DELETE") return Delete(target.key, *body);
  return Update(target, request.method == "PUT", *body);
}

bool FakeApi::IsServed(const Target& target) const {
  const auto listed = versions.find(target.key.resource);
  return listed == versions.end() || listed->second.contains(target.group_version);
}

ApiReply FakeApi::Discover(const Target& target) const {
  json::array resources;
  for (const auto& [resource, served_in] : versions) {
    if (served_in.contains(target.group_version)) resources.push_back(Nested("name", json::string(resource)));
  }
  if (resources.empty()) return NoSuchResource();
  return {200, json::serialize(Nested("resources", std::move(resources)))};
}

ApiReply FakeApi::List(const Target& target) {
  const bool stale = cache_ && target.query.Get("resourceVersion") == "0";
  uint64_t version = stale ? cache_->first : store.version();
  const ObjectStore::Objects* objects = stale ? &cache_->second : &store.objects();
  size_t skip = 0;
  if (const auto token = Split(target.query.Get("continue"), '/'); !token.empty()) {
    version = ParseNumber<uint64_t>(token[0]).value();
    skip = ParseNumber<size_t>(token.at(1)).value();
    if (version < store.compacted_version()) return Failure(410, "the continue parameter is too old");
    objects = &snapshots_.at(version);
  }
  const size_t limit = ParseNumber<size_t>(target.query.Get("limit")).value_or(SIZE_MAX);
  json::object metadata{{"resourceVersion", std::to_string(version)}};
  json::array items;
  size_t selected = 0;
  for (const auto& [key, object] : *objects) {
    if (!Selects(target, key, object) || ++selected <= skip) continue;
    if (items.size() == limit) {
      metadata["continue"] = fmt::format("{}/{}", version, skip + limit);
      snapshots_.try_emplace(version, *objects);
      break;
    }
    items.push_back(object);
  }
  snapshots_.erase(snapshots_.begin(), snapshots_.lower_bound(store.compacted_version()));
  return {200, json::serialize(json::object{{"kind", "List"}, {"metadata", metadata}, {"items", std::move(items)}})};
}

ApiReply FakeApi::Create(ObjectStore::Key key, json::value object) {
  const JsonView metadata = JsonView(object)["metadata"];
  key.name = metadata["name"] ? metadata["name"].String()
                              : metadata["generateName"].String() + std::to_string(store.version());
  if (store.Find(key)) return Failure(409, key.resource + " \"" + key.name + "\" already exists");
  if (key.resource == "pods") {
    object.as_object()["status"] = Nested("phase", "Pending");
    object.at("metadata").as_object()["generation"] = 1;
  }
  return Success(store.Put(key, std::move(object)), 201);
}

ApiReply FakeApi::Update(const Target& target, bool whole, const json::value& body) {
  const JsonView old = store.Find(target.key);
  const auto contradicts = [&](std::string_view field) {
    const JsonView given = JsonView(body)["metadata"][field];
    return given && given.Text() != old["metadata"][field].Text();
  };
  if (contradicts("resourceVersion")) return Failure(409, "the object has been modified");
  if (contradicts("uid")) return Failure(422, "metadata.uid: field is immutable");
  json::value object = whole ? body : old.Value();
  if (!whole) ApplyStrategicMerge(object, body);
  const JsonView status = JsonView(object)["status"];
  if (target.key.resource == "pods" && status["podIPs"].Items().size() > (status["podIP"] ? 2 : 0)) {
    return Failure(422, "status.podIPs: may specify no more than one IP for each IP family");
  }
  return Success(store.Put(target.key, std::move(object)));
}

ApiReply FakeApi::Delete(const ObjectStore::Key& key, JsonView options) {
  json::value object = store.Find(key).Value();
  const JsonView old = store.Find(key);
  const JsonView uid = options["preconditions"]["uid"];
  if (uid && uid.Text() != old["metadata"]["uid"].Text()) return Failure(409, "Precondition failed: UID");
  const std::string_view phase = old["status"]["phase"].Text();
  int64_t grace = options["gracePeriodSeconds"].Int(old["spec"]["terminationGracePeriodSeconds"].Int(30));
  grace = std::min(grace, old["metadata"]["deletionGracePeriodSeconds"].Int(grace));
  if (key.resource != "pods" || phase == "Succeeded" || phase == "Failed") grace = 0;
  const bool goes = grace == 0 && old["metadata"]["finalizers"].Items().empty();
  json::object& metadata = object.at("metadata").as_object();
  metadata.emplace("deletionTimestamp", FormatTime(loop_.WallNow() + Seconds(grace)));
  metadata["deletionGracePeriodSeconds"] = grace;
  ApiReply reply = Success(store.Put(key, std::move(object)));
  if (goes) store.Erase(key);
  return reply;
}

std::string FakeApi::CreatePod(json::value pod, std::string_view node_name) {
  pod.at("spec").as_object()["nodeName"] = node_name;
  const JsonView metadata = JsonView(pod)["metadata"];
  const std::string name = metadata["name"].String();
  const std::string ns = metadata["namespace"] ? metadata["namespace"].String() : "default";
  if (Create({"pods", ns, ""}, std::move(pod)).status != 201) return "";
  return FindPod(name, ns)["metadata"]["uid"].String();
}

void FakeApi::Patch(const ObjectStore::Key& key, const json::value& patch) {
  const JsonView old = store.Find(key);
  if (!old) return;
  json::value object = old.Value();
  ApplyStrategicMerge(object, patch);
  if (JsonView(object)["spec"].Value() != old["spec"].Value()) {
    object.at("metadata").as_object()["generation"] = old["metadata"]["generation"].Int() + 1;
  }
  store.Put(key, std::move(object));
}

void FakeApi::DeletePod(const std::string& name, std::optional<Seconds> grace, const std::string& ns) {
  const json::value options = grace ? Nested("gracePeriodSeconds", grace->count()) : json::object();
  if (FindPod(name, ns)) Delete({"pods", ns, name}, options);
}

void FakeApi::SetDown(bool down) {
  down_ = down;
  if (down) ++outages_;
  store.changed().Notify();
}

}  // namespace podloop
