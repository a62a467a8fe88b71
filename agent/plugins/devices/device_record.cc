#include "agent/plugins/devices/device_record.h"

#include <fmt/format.h>

#include "base/json.h"
#include "base/text.h"

namespace podloop {
namespace {

constexpr int64_t kNoNumaNode = -1;
// Of the member "Podloop", which holds what the kubelet has no place for. It skips that member, and drops it.
constexpr int kOwnPartVersion = 1;

using IdsByNode = std::map<int64_t, std::vector<std::string>>;

IdsByNode ByNumaNode(const Assignment& assignment) {
  IdsByNode by_node;
  for (const auto& [id, nodes] : assignment.devices) {
    if (nodes.empty()) by_node[kNoNumaNode].push_back(id);
    for (const int64_t node : nodes) by_node[node].push_back(id);
  }
  return by_node;
}

json::object EncodeAssignment(const PodUid& uid, const Assignment& assignment) {
  json::object ids;
  for (const auto& [node, on_node] : ByNumaNode(assignment)) ids[std::to_string(node)] = ToJson(on_node);
  json::object entry{{"PodUID", uid.value},
                     {"ContainerName", assignment.container},
                     {"ResourceName", assignment.resource},
                     {"DeviceIDs", std::move(ids)}};
  if (assignment.grant) entry["AllocResp"] = EncodeBase64(*assignment.grant);
  return entry;
}

std::string GoDumpOf(const PodUid& uid, const Assignment& assignment) {
  std::vector<std::string> nodes;
  for (const auto& [node, ids] : ByNumaNode(assignment)) nodes.push_back(fmt::format("{}:[{}]", node, Join(ids, " ")));
  std::vector<unsigned> bytes;
  for (const char byte : assignment.grant.value_or("")) bytes.push_back(static_cast<unsigned char>(byte));
  return fmt::format(
      "{{PodUID:(string){} ContainerName:(string){} ResourceName:(string){} "
      "DeviceIDs:(checkpoint.DevicesPerNUMA)map[{}] AllocResp:([]uint8)[{}]}}",
      uid.value, assignment.container, assignment.resource, Join(nodes, " "), fmt::join(bytes, " "));
}

// The kubelet hashes Go's debug dump of what it has decoded with 32-bit FNV-1a, and drops a file that does not match.
uint32_t KubeletChecksum(const DeviceRecord& record) {
  std::vector<std::string> entries;
  for (const auto& [uid, assignments] : record.pods) {
    for (const Assignment& assignment : assignments) {
      if (assignment.grant) entries.push_back(GoDumpOf(uid, assignment));
    }
  }
  std::vector<std::string> resources;
  resources.reserve(record.resources.size());
  for (const auto& [name, known] : record.resources) {
    resources.push_back(fmt::format("{}:[{}]", name, fmt::join(known.healthy, " ")));
  }
  const std::string dump = fmt::format(
      "(checkpoint.checkpointData){{PodDeviceEntries:([]checkpoint.PodDevicesEntry)[{}] "
      "RegisteredDevices:(map[string][]string)map[{}]}}",
      Join(entries, " "), Join(resources, " "));
  uint32_t hash = 2166136261U;
  for (const char byte : dump) hash = (hash ^ static_cast<unsigned char>(byte)) * 16777619U;
  return hash;
}

Status DecodeAssignments(JsonView entries, bool granted, DeviceRecord& record) {
  for (const JsonView entry : entries.Items()) {
    Assignment assignment{entry["ContainerName"].String(), entry["ResourceName"].String()};
    for (const auto& [key, ids] : entry["DeviceIDs"].Members()) {
      const int64_t node = ParseNumber<int64_t>(key).value_or(kNoNumaNode);
      for (const std::string& id : JsonView(ids).Strings()) {
        std::vector<int64_t>& nodes = assignment.devices[id];
        if (node != kNoNumaNode) nodes.push_back(node);
      }
    }
    const PodUid uid(entry["PodUID"].String());
    if (uid.empty() || assignment.resource.empty()) return Error{"an entry names no pod or no resource"};
    // One that cannot be read is asked for again.
    if (granted) assignment.grant = DecodeBase64(entry["AllocResp"].Text());
    record.resources.try_emplace(assignment.resource);
    record.pods[uid].push_back(std::move(assignment));
  }
  return {};
}

}  // namespace

DeviceIds Assignment::Ids() const {
  DeviceIds ids;
  for (const auto& [id, nodes] : devices) ids.insert(ids.end(), id);
  return ids;
}

std::string EncodeDeviceRecord(const DeviceRecord& record) {
  // The kubelet would start a container with an entry that has no grant, and give it nothing.
  json::array granted;
  json::array ungranted;
  for (const auto& [uid, assignments] : record.pods) {
    for (const Assignment& held : assignments)
      (held.grant ? granted : ungranted).push_back(EncodeAssignment(uid, held));
  }
  json::object registered;
  json::array pre_start;
  for (const auto& [name, known] : record.resources) {
    registered[name] = json::array(known.healthy.begin(), known.healthy.end());
    if (known.wants_pre_start) pre_start.emplace_back(name);
  }
  json::object file;
  file["Data"] = json::object{{"PodDeviceEntries", std::move(granted)}, {"RegisteredDevices", std::move(registered)}};
  file["Checksum"] = KubeletChecksum(record);
  file["BootID"] = record.boot_id;
  file["Podloop"] = json::object{
      {"Version", kOwnPartVersion}, {"Ungranted", std::move(ungranted)}, {"PreStartRequired", std::move(pre_start)}};
  return json::serialize(file);
}

Result<DeviceRecord> DecodeDeviceRecord(std::string_view text) {
  const Result<json::value> parsed = ParseJson(text);
  if (!parsed) return parsed.error();
  const JsonView file(*parsed);
  if (!file["Data"].Value().is_object()) return Error{"it has no member Data"};
  DeviceRecord record{.boot_id = file["BootID"].String()};
  for (const auto& [name, listed] : file["Data"]["RegisteredDevices"].Members()) {
    const std::vector<std::string> ids = JsonView(listed).Strings();
    record.resources[std::string(name)].healthy = {ids.begin(), ids.end()};
  }
  if (Status read = DecodeAssignments(file["Data"]["PodDeviceEntries"], true, record); !read) return read.error();
  // No container runs on what is in the own part, so a later version's can be done without.
  const JsonView own = file["Podloop"]["Version"].Int() == kOwnPartVersion ? file["Podloop"] : JsonView();
  if (Status read = DecodeAssignments(own["Ungranted"], false, record); !read) return read.error();
  for (const std::string& name : own["PreStartRequired"].Strings()) record.resources[name].wants_pre_start = true;
  return record;
}

}  // namespace podloop
