#include "agent/plugins/csi/attachments.h"

#include <fmt/core.h>

#include "agent/plugins/registry/driver_text.h"
#include "api/reason.h"
#include "base/log.h"
#include "base/net/url.h"
#include "base/rpc/answer.h"

namespace podloop::csi {
namespace {

std::set<std::string> ListedInUse(JsonView node) {
  const std::vector<std::string> names = node["status"]["volumesInUse"].Strings();
  return {names.begin(), names.end()};
}

std::set<std::string> ListedAsAttached(JsonView node) {
  std::set<std::string> names;
  for (const JsonView volume : node["status"]["volumesAttached"].Items()) names.insert(volume["name"].String());
  return names;
}

}  // namespace

std::set<std::string> VolumesInUse(const HeldVolumes& held, JsonView node) {
  std::set<std::string> names = held.attachable;
  for (const std::string& name : ListedInUse(node)) {
    // What one of the kubelet's other plugins has mounted, podloop never unmounts.
    if (held.incomplete || held.inherited.contains(name) || !name.starts_with(kUniqueNamePrefix)) names.insert(name);
  }
  for (const std::string& name : ListedAsAttached(node)) {
    if (held.inherited.contains(name)) names.insert(name);
  }
  return names;
}

Attachments::Attachments(ApiServer& api, NodeWatch& node, std::string node_name)
    : api_(api),
      node_(node),
      node_name_(std::move(node_name)),
      node_path_("/api/v1/nodes/" + EscapeUrlPart(node_name_)),
      attached_(ListedAsAttached(node.object())),
      changed_(api.loop()),
      node_changes_(node.OnChange([this] { FollowNode(); })) {}

void Attachments::Begin(const std::vector<VolumeId>& inherited, bool incomplete) {
  for (const VolumeId& id : inherited) held_.inherited.insert(UniqueName(id));
  held_.incomplete = incomplete;
  tasks_.Spawn(WriteForever());
}

void Attachments::NoteComplete() {
  held_.incomplete = false;
  changed_.Notify();
}

void Attachments::Drop(const VolumeId& id) {
  for (std::set<std::string>* names : {&held_.attachable, &held_.inherited, &declared_}) names->erase(UniqueName(id));
  changed_.Notify();
}

void Attachments::FollowNode() {
  const std::set<std::string> before = std::exchange(attached_, ListedAsAttached(node_.object()));
  for (const std::string& name : attached_) {
    if (!before.contains(name)) arrivals_.Send(name);
  }
  changed_.Notify();
}

bool Attachments::IsCurrent() const {
  const JsonView node = node_.object();
  return !node || (declared_ == held_.attachable && VolumesInUse(held_, node) == ListedInUse(node));
}

Task<> Attachments::WriteForever() {
  LastFailure failure;
  for (RetryDelay delay(100ms, 10s);;) {
    while (IsCurrent()) co_await changed_.Wait();
    const Status written = co_await Write();
    if (written) {
      delay.Reset();
      failure.Clear();
    } else if (!written.Is(Code::kAlreadyExists) && api_.reachable() && failure.IsNews(written.error())) {
      log::Warn("cannot update the Node's volumesInUse: {}", written.error().message);
    }
    co_await api_.Pause(delay.Next(api_.loop()));
  }
}

Task<Status> Attachments::Write() {
  ApiServer::Answer node = co_await api_.Get(node_path_);
  if (!node) co_return node.error();
  const std::set<std::string> names = VolumesInUse(held_, *node);
  if (names != ListedInUse(*node)) {
    json::object patch;
    patch["metadata"].emplace_object()["resourceVersion"] = JsonView(*node)["metadata"]["resourceVersion"].Value();
    json::value& list = patch["status"].emplace_object()["volumesInUse"];
    if (!names.empty()) list = ToJson(std::vector(names.begin(), names.end()));
    // A write that got no answer may yet land. Once it has been repeated to an answer, its version is used up.
    for (RetryDelay delay(100ms, 10s);; co_await api_.Pause(delay.Next(api_.loop()))) {
      node = co_await api_.Send("PATCH", node_path_ + "/status", patch);
      if (!node.Is(Code::kUnavailable)) break;
    }
    if (!node) co_return node.error();
  }
  declared_ = names;
  std::erase_if(declared_, [this](const std::string& name) { return !held_.attachable.contains(name); });
  node_.TakeAnswer(*node);
  changed_.Notify();
  co_return Status();
}

Task<Result<StringMap>> Attachments::Await(VolumeId id) {
  const std::string name = UniqueName(id);
  if (held_.attachable.insert(name).second) changed_.Notify();
  const TimePoint deadline = api_.loop().Now() + kPatience;
  while (!(declared_.contains(name) && attached_.contains(name)) && api_.loop().Now() < deadline)
    co_await changed_.WaitUntil(deadline);
  if (!declared_.contains(name))
    co_return Error{"the API server has not yet listed it in the Node's volumesInUse", Code::kUnavailable};
  // The cluster takes a name off the list before it detaches, so a read made after ours was listed settles the race.
  const ApiServer::Answer node = co_await api_.Get(node_path_);
  if (!node) co_return Reworded(node.error(), "cannot confirm that it is attached: " + node.error().message);
  const bool listed = ListedInUse(*node).contains(name) && ListedAsAttached(*node).contains(name);
  co_return co_await ReadAttachment(std::move(id), listed);
}

Task<Result<StringMap>> Attachments::ReadAttachment(VolumeId id, bool listed_as_attached) {
  const std::string name = AttachmentName(id, node_name_);
  const ApiServer::Answer answer = co_await api_.Get("/apis/storage.k8s.io/v1/volumeattachments/" + name);
  const JsonView attachment = answer ? JsonView(*answer) : JsonView();
  const JsonView status = attachment["status"];
  const bool going = static_cast<bool>(attachment["metadata"]["deletionTimestamp"]);
  if (listed_as_attached && status["attached"].Bool() && !going) co_return status["attachmentMetadata"].Map();

  Error error{fmt::format("CSI driver {} has not attached it to this node (VolumeAttachment {})", id.driver, name),
              Code::kUnavailable, Reason::kFailedAttachVolume};
  if (const JsonView failure = status["attachError"]) {
    error.message += ": " + DriverText(failure["message"].Text());
    if (failure["errorCode"].Int() == static_cast<int>(rpc::StatusCode::kResourceExhausted))
      error.code = Code::kExhausted;
  } else if (going) {
    error.message += ": it is being detached";
  } else if (!answer && listed_as_attached) {
    error.message += ": " + answer.error().message;
  }
  co_return error;
}

}  // namespace podloop::csi
