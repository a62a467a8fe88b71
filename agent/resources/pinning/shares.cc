#include "agent/resources/pinning/shares.h"

#include <functional>

#include "agent/resources/pinning/id_sets.h"

namespace podloop::pinning {
namespace {

void DropEmptyShares(SharesByPod& pods) {
  for (auto& [uid, shares] : pods) std::erase_if(shares, std::mem_fn(&Share::empty));
  std::erase_if(pods, [](const auto& pod) { return pod.second.empty(); });
}

using ReadEntry = bool (*)(JsonView entry, Share& share);

// Its checksum is of a dump of Go values, and is not checked. Returns whether the policy pins.
Result<bool> TakeKubeletsEntries(std::string_view text, ReadEntry read, SharesByPod& pods) {
  const Result<json::value> parsed = ParseJson(text);
  if (!parsed) return parsed.error();
  const std::string_view policy = JsonView(*parsed)["policyName"].Text();
  if (policy.empty()) return Error{"it names no policy"};
  for (const auto& [uid, containers] : JsonView(*parsed)["entries"].Members()) {
    Shares& shares = pods[PodUid(std::string(uid))];
    for (const auto& [key, entry] : JsonView(containers).Members()) {
      const std::string name(key);
      const auto found = std::ranges::find(shares, name, &Share::container);
      if (!read(entry, found != shares.end() ? *found : shares.emplace_back(Share{name}))) {
        return Error{"an entry cannot be read"};
      }
    }
  }
  DropEmptyShares(pods);
  return policy == "static" || policy == "Static";
}

bool ReadKubeletsCpus(JsonView entry, Share& share) {
  share.cpus = ParseIdList(entry.Text()).value_or(IdSet());
  return !share.cpus.empty();
}

bool ReadKubeletsBlocks(JsonView entry, Share& share) {
  for (const JsonView block : entry.Items()) {
    for (const JsonView node : block["numaAffinity"].Items()) {
      if (!std::in_range<uint16_t>(node.Int(-1))) return false;
      share.memory_nodes.insert(static_cast<int>(node.Int()));
    }
    if (block["size"].Int() > 0) share.memory[block["type"].String()] = block["size"].Int();
  }
  return true;
}

}  // namespace

const Share* FindShare(const Shares& shares, std::string_view container) {
  const auto found = std::ranges::find(shares, container, &Share::container);
  return found == shares.end() ? nullptr : &*found;
}

IdSet CpusOf(const Shares& shares) {
  IdSet cpus;
  for (const Share& share : shares) AddAll(cpus, share.cpus);
  return cpus;
}

void ShareRecord::DropCpus() {
  for (auto& [uid, shares] : pods) {
    for (Share& share : shares) share.cpus.clear();
  }
  DropEmptyShares(pods);
}

void ShareRecord::DropMemory() {
  for (auto& [uid, shares] : pods) {
    for (Share& share : shares) share = {share.container, share.is_init, share.cpus};
  }
  DropEmptyShares(pods);
}

json::value EncodeShares(const ShareRecord& record) {
  json::object pods;
  for (const auto& [uid, shares] : record.pods) {
    json::array& listed = pods[uid.value].emplace_array();
    for (const Share& share : shares) {
      json::object memory;
      for (const auto& [kind, bytes] : share.memory) memory[kind] = bytes;
      listed.push_back(json::object{{"container", share.container},
                                    {"init", share.is_init},
                                    {"cpus", FormatIdList(share.cpus)},
                                    {"memoryNodes", FormatIdList(share.memory_nodes)},
                                    {"memory", std::move(memory)}});
    }
  }
  return json::object{
      {"cpusConfined", record.cpus_confined}, {"memoryConfined", record.memory_confined}, {"pods", std::move(pods)}};
}

Result<ShareRecord> DecodeShares(JsonView stored) {
  ShareRecord record{stored["cpusConfined"].Bool(), stored["memoryConfined"].Bool()};
  for (const auto& [uid, listed] : stored["pods"].Members()) {
    for (const JsonView item : JsonView(listed).Items()) {
      const std::optional<IdSet> cpus = ParseIdList(item["cpus"].Text());
      const std::optional<IdSet> nodes = ParseIdList(item["memoryNodes"].Text());
      if (!cpus || !nodes) return Error{"a list of CPUs or NUMA nodes cannot be read"};
      Share share{item["container"].String(), item["init"].Bool(), *cpus, *nodes};
      for (const auto& [kind, bytes] : item["memory"].Members())
        share.memory[std::string(kind)] = JsonView(bytes).Int();
      record.pods[PodUid(std::string(uid))].push_back(std::move(share));
    }
  }
  DropEmptyShares(record.pods);
  return record;
}

Status TakeKubeletsCpus(std::string_view text, ShareRecord& record) {
  ShareRecord taken = record;
  taken.DropCpus();
  const Result<bool> pins = TakeKubeletsEntries(text, ReadKubeletsCpus, taken.pods);
  if (!pins) return pins.error();
  taken.cpus_confined |= *pins;
  record = std::move(taken);
  return {};
}

Status TakeKubeletsMemory(std::string_view text, ShareRecord& record) {
  ShareRecord taken = record;
  taken.DropMemory();
  const Result<bool> pins = TakeKubeletsEntries(text, ReadKubeletsBlocks, taken.pods);
  if (!pins) return pins.error();
  taken.memory_confined |= *pins;
  record = std::move(taken);
  return {};
}

}  // namespace podloop::pinning
