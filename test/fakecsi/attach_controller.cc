#include "test/fakecsi/attach_controller.h"

#include <algorithm>

namespace podloop::csi {
namespace {

ObjectStore::Key NodeKey() { return {"nodes", "", "node"}; }
ObjectStore::Key KeyOf(const VolumeId& id) { return {"volumeattachments", "", AttachmentName(id, "node")}; }

}  // namespace

AttachController::AttachController(Loop& loop, FakeApi& api, Wanted wanted)
    : loop_(loop), api_(api), wanted_(std::move(wanted)) {
  if (!api.store.Find(NodeKey())) api.store.Put(NodeKey(), json::object());
  tasks_.Spawn(LookAtEachChange());
}

Task<> AttachController::LookAtEachChange() {
  for (;;) {
    co_await api_.store.changed().Wait();
    co_await Sleep(loop_, loop_.Jitter(20ms));
    Look();
  }
}

std::vector<std::string> AttachController::InUse() const {
  return api_.store.Find(NodeKey())["status"]["volumesInUse"].Strings();
}

void AttachController::Look() {
  std::set<VolumeId> next = wanted_();
  const std::vector<std::string> in_use = InUse();
  for (const VolumeId& id : attached_) {
    if (std::ranges::count(in_use, UniqueName(id)) > 0) next.insert(id);
    if (!next.contains(id)) api_.store.Erase(KeyOf(id));
  }
  if (std::exchange(attached_, next) == next) return;
  json::array listed;
  for (const VolumeId& id : attached_) {
    api_.store.Put(KeyOf(id), *ParseJson(R"({"status": {"attached": true, "attachmentMetadata": {"lun": "4"}}})"));
    listed.push_back(json::object{{"name", UniqueName(id)}, {"devicePath", ""}});
  }
  json::object patch;
  patch["status"].emplace_object()["volumesAttached"] = std::move(listed);
  api_.Patch(NodeKey(), patch);
}

}  // namespace podloop::csi
