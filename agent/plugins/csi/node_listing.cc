#include "agent/plugins/csi/node_listing.h"

#include <fmt/core.h>

#include "agent/plugins/registry/driver_text.h"
#include "base/net/url.h"

namespace podloop::csi {
namespace {

constexpr std::string_view kNodeIds = "csi.volume.kubernetes.io/nodeid";
constexpr const char* kCsiNodes = "/apis/storage.k8s.io/v1/csinodes";
constexpr Duration kPatienceWithListing = 10s;

// Spelt as the server stores it.
json::value CsiNodeEntry(const std::string& driver, const NodeInfo& info) {
  json::array keys;
  for (const auto& [key, value] : info.topology) keys.emplace_back(key);
  json::object entry{{"name", driver}, {"nodeID", info.node_id}};
  entry["topologyKeys"] = keys.empty() ? json::value() : json::value(std::move(keys));
  if (info.max_volumes > 0)
    entry["allocatable"].emplace_object()["count"] = std::min<int64_t>(info.max_volumes, INT32_MAX);
  return entry;
}

json::value WithEntry(json::value csi_node, const std::string& driver, const std::optional<NodeInfo>& info) {
  json::array drivers;
  bool placed = !info;
  for (const JsonView old : JsonView(csi_node)["spec"]["drivers"].Items()) {
    if (old["name"].Text() != driver) {
      drivers.push_back(old.Value());
    } else if (!std::exchange(placed, true)) {
      drivers.push_back(CsiNodeEntry(driver, *info));
    }
  }
  if (!placed) drivers.push_back(CsiNodeEntry(driver, *info));
  if (csi_node.is_object()) csi_node.get_object()["spec"].emplace_object()["drivers"] = std::move(drivers);
  return csi_node;
}

bool ListsTheSame(JsonView a, JsonView b) { return a["spec"]["drivers"].Items() == b["spec"]["drivers"].Items(); }

}  // namespace

Result<json::object> NodePatchFor(JsonView node, const std::string& driver, const std::optional<NodeInfo>& info) {
  const JsonView metadata = node["metadata"];
  json::object changes;
  for (const auto& [key, value] : info ? info->topology : StringMap()) {
    const JsonView old = metadata["labels"][key];
    if (old && old.Text() != value) {
      return Error{
          DriverText(fmt::format("its topology has {}={}, but the Node's label is {}", key, value, old.Text())),
          Code::kInvalid};
    }
    if (!old) changes.emplace("labels", json::object()).first->value().get_object()[key] = value;
  }
  const Result<json::value> parsed = ParseJson(metadata["annotations"][kNodeIds].Text());
  const StringMap old_ids = parsed ? JsonView(*parsed).Map() : StringMap();
  StringMap ids = old_ids;
  ids.erase(driver);
  if (info) ids[driver] = info->node_id;
  if (ids != old_ids) {
    json::value& annotation = changes["annotations"].emplace_object()[kNodeIds];
    if (!ids.empty()) annotation = json::serialize(ToJson(ids));
  }
  if (changes.empty()) return json::object();
  return json::object{{"metadata", std::move(changes)}};
}

NodeListing::NodeListing(ApiServer& api, NodeWatch& node, std::string node_name)
    : api_(api),
      node_(node),
      node_name_(std::move(node_name)),
      judged_(api.loop()),
      queue_(api, 1, std::bind_front(&NodeListing::Write, this)),
      node_changes_(node.OnChange([this] { FollowNode(); })) {
  FollowNode();
}

void NodeListing::FollowNode() {
  if (std::exchange(node_uid_, node_.uid()) == node_uid_) return;
  queue_.Add("");
  for (const auto& [driver, entry] : entries_) queue_.Add(driver);
}

void NodeListing::Set(const std::string& driver, std::optional<NodeInfo> info) {
  const auto [entry, added] = entries_.try_emplace(driver);
  if (!added && entry->second.info == info) return;
  entry->second = {std::move(info)};
  queue_.Add(driver);
}

Task<Status> NodeListing::AwaitVerdict(std::string driver) {
  for (const TimePoint deadline = api_.loop().Now() + kPatienceWithListing;;) {
    const auto entry = entries_.find(driver);
    if (entry == entries_.end()) co_return Status();
    if (const std::optional<Status>& verdict = entry->second.verdict) co_return *verdict;
    if (!api_.reachable() || api_.loop().Now() >= deadline) co_return Status();
    co_await judged_.WaitUntil(deadline);
  }
}

Task<Status> NodeListing::Write(std::string driver) {
  // All is written once there is a Node.
  if (node_uid_.empty()) co_return Status();
  if (driver.empty()) co_return co_await WriteCsiNode(driver, std::nullopt);
  if (!entries_.contains(driver)) co_return Status();
  const std::optional<NodeInfo> info = entries_.at(driver).info;
  // The labels come first, since the CSINode promises them.
  Status status = co_await WriteNode(driver, info);
  if (status) status = co_await WriteCsiNode(driver, info);
  if (Entry& entry = entries_.at(driver); entry.info == info) {
    if (status || status.Is(Code::kInvalid) || status.Is(Code::kDenied)) entry.verdict = status;
    if (status && !info) entries_.erase(driver);
  }
  judged_.Notify();
  co_return status;
}

Task<Status> NodeListing::WriteNode(std::string driver, std::optional<NodeInfo> info) {
  const std::string path = "/api/v1/nodes/" + EscapeUrlPart(node_name_);
  const ApiServer::Answer node = co_await api_.Get(path);
  if (!node) co_return node.error();
  const Result<json::object> patch = NodePatchFor(*node, driver, info);
  if (!patch) co_return patch.error();
  if (patch->empty()) co_return Status();
  const ApiServer::Answer patched = co_await api_.Send("PATCH", path + "/status", *patch);
  if (!patched) co_return patched.error();
  node_.TakeAnswer(*patched);
  co_return Status();
}

Task<Status> NodeListing::WriteCsiNode(std::string driver, std::optional<NodeInfo> info) {
  const std::string path = fmt::format("{}/{}", kCsiNodes, EscapeUrlPart(node_name_));
  const ApiServer::Answer stored = co_await EnsureCsiNode();
  if (!stored) co_return stored.error();
  const json::value wanted = WithEntry(*stored, driver, info);
  if (ListsTheSame(*stored, wanted)) co_return Status();
  ApiServer::Answer answer = co_await api_.Send("PUT", path, wanted);
  const json::value without = WithEntry(*stored, driver, std::nullopt);
  // The server lets an entry come and go, but not change.
  if (answer.Is(Code::kInvalid) && !ListsTheSame(*stored, without)) {
    answer = co_await api_.Send("PUT", path, without);
    if (answer) answer = co_await api_.Send("PUT", path, WithEntry(*answer, driver, info));
  }
  co_return answer ? Status() : answer.error();
}

Task<ApiServer::Answer> NodeListing::EnsureCsiNode() {
  const std::string path = fmt::format("{}/{}", kCsiNodes, EscapeUrlPart(node_name_));
  const std::string uid = node_uid_;
  ApiServer::Answer stored = co_await api_.Get(path);
  if (stored) {
    const auto is_this_node = [&](JsonView owner) { return owner["uid"].Text() == uid; };
    if (std::ranges::any_of(JsonView(*stored)["metadata"]["ownerReferences"].Items(), is_this_node)) co_return stored;
    // It would be collected with the Node that it was made for.
    stored = co_await api_.Send("DELETE", path, json::object());
  }
  if (!stored && !stored.Is(Code::kNotFound)) co_return stored;
  json::object metadata{{"name", node_name_}};
  metadata["ownerReferences"].emplace_array().push_back(
      json::object{{"apiVersion", "v1"}, {"kind", "Node"}, {"name", node_name_}, {"uid", uid}});
  json::object made{{"apiVersion", "storage.k8s.io/v1"}, {"kind", "CSINode"}, {"metadata", std::move(metadata)}};
  made["spec"].emplace_object()["drivers"].emplace_array();
  co_return co_await api_.Send("POST", kCsiNodes, made);
}

}  // namespace podloop::csi
