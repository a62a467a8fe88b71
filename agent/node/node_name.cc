#include "agent/node/node_name.h"

#include "base/files.h"
#include "base/log.h"

namespace podloop {
namespace {

constexpr CheckpointKind kNodeIdentity{"node", 1};

// Before there was such a record, the name was only in the copies of the manifests. They are another part's records, so
// they are read in passing, and one that is damaged is left for that part to report.
std::string NameInManifestCopies(CheckpointDisk& disk) {
  for (const std::string folder : {"last-good-files/", "last-good-url/"}) {
    const auto names = disk.List(folder.substr(0, folder.size() - 1));
    if (!names) continue;
    for (const std::string& name : *names) {
      const auto bytes = name.ends_with(".ckpt") ? disk.Read(folder + name) : Error{};
      const auto record = bytes ? ParseJson(std::string_view(*bytes).substr(bytes->find('\n') + 1)) : bytes.error();
      if (!record) continue;
      for (const JsonView object : JsonView(*record)["data"]["objects"].Items()) {
        if (const JsonView node = object["Pod"]["pod"]["spec"]["nodeName"]) return node.String();
      }
    }
  }
  return "";
}

bool HasPods(const std::string& root, CheckpointDisk& disk) {
  const auto folders = ListFolder(root + "/pods");
  const auto records = disk.List("pods");
  return (folders && !folders->empty()) || (records && !records->empty());
}

}  // namespace

std::string ChooseNodeName(const NameEvidence& evidence) {
  if (evidence.former == evidence.configured) return evidence.configured;
  const bool former_in_use = evidence.has_pods && !evidence.former.empty();
  if (evidence.is_override && !(evidence.override_tracks_host && former_in_use)) return evidence.configured;
  // The API server lets it act for no other node.
  if (!evidence.certified.empty()) return evidence.certified;
  return former_in_use ? evidence.former : evidence.configured;
}

std::string SettleNodeName(const Settings& settings, Checkpoints& checkpoints, CheckpointDisk& disk,
                           std::string certified, const std::string& host_name) {
  json::value stored;
  checkpoints.Load(kNodeIdentity, [&](Checkpoints::Record record) { stored = std::move(record.data); });
  const JsonView last(stored);
  const bool override_is_host = settings.node.name_is_override && EqualsIgnoringCase(settings.node.name, host_name);
  const NameEvidence evidence{.configured = settings.node.name,
                              .is_override = settings.node.name_is_override,
                              .former = last["name"] ? last["name"].String() : NameInManifestCopies(disk),
                              .has_pods = HasPods(settings.paths.root_dir, disk),
                              .certified = std::move(certified),
                              .override_tracks_host = override_is_host && last["overrideIsHostName"].Bool(true)};
  std::string name = ChooseNodeName(evidence);
  if (name != evidence.configured) {
    log::Warn("the host name is {}, but the node is called {}, as {}; to rename it, {}add --hostname-override",
              evidence.configured, name,
              name == evidence.certified ? "its client certificate says" : "its pods know it",
              evidence.is_override ? "start once without the flag, then " : "");
  }
  if (evidence.has_pods && !evidence.former.empty() && name != evidence.former) {
    log::Warn("node {} is renamed to {}, so its pods are replaced", evidence.former, name);
  }
  const json::value record = json::object{{"name", name}, {"overrideIsHostName", override_is_host}};
  if (record != stored) checkpoints.Save(kNodeIdentity, "identity", record);
  return name;
}

}  // namespace podloop
