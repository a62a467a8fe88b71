#include "agent/cluster/node/node_watch.h"

#include "agent/cluster/node/node_object.h"

namespace podloop {
namespace {

// Those that no device plugin answers for.
StringMap PatchedResources(JsonView node, const NodeFacts& facts) {
  StringMap resources = node["status"]["capacity"].Map();
  std::erase_if(resources, [&](const auto& resource) {
    return !IsExtendedResource(resource.first) || facts.devices.contains(resource.first);
  });
  return resources;
}

// The part of a Node that admission reads.
json::value PlacementOf(JsonView node, const StringMap& resources) {
  return json::object{{"labels", node["metadata"]["labels"].Value()},
                      {"taints", node["spec"]["taints"].Value()},
                      {"extendedResources", ToJson(resources)}};
}

std::vector<NodeAddress> AddressesOfNode(JsonView node) {
  std::vector<NodeAddress> addresses;
  for (const JsonView entry : node["status"]["addresses"].Items()) {
    if (!entry["address"].Text().empty()) addresses.push_back({entry["type"].String(), entry["address"].String()});
  }
  return addresses;
}

}  // namespace

NodeWatch::NodeWatch(ApiServer& api, NodeFacts& facts, Checkpoints* offline_copy)
    : facts_(facts), offline_copy_(offline_copy), handler_([this](JsonView object) { Take(object); }) {
  if (offline_copy != nullptr) {
    offline_copy->Load(kKind, [this](Checkpoints::Record record) { Apply(std::move(record.data)); });
  }
  tasks_.Spawn(ListAndWatch(api, {"/api/v1/nodes", "metadata.name=" + facts.name}, handler_));
}

void NodeWatch::TakeAnswer(JsonView object) {
  if (!this->object() || VersionOf(object) > VersionOf(object_)) Take(object);
}

void NodeWatch::Take(JsonView object) {
  heard_ = true;
  object_ = object.Value();
  if (object["metadata"]["managedFields"]) object_.get_object()["metadata"].get_object().erase("managedFields");
  StringMap resources = PatchedResources(object, facts_);
  // What another machine has left counts for nothing, and the next report sets it to 0.
  facts_.rebuilt &= std::ranges::any_of(resources, [](const auto& resource) { return resource.second != "0"; });
  if (facts_.rebuilt) resources.clear();
  if (json::value placement = PlacementOf(object, resources); object && placement != placement_) {
    if (offline_copy_ != nullptr) offline_copy_->Save(kKind, "node", placement);
    Apply(std::move(placement));
  }
  if (facts_.cloud_addresses && object) facts_.cloud_addresses = AddressesOfNode(object);
  changes_.Send();
}

void NodeWatch::Apply(json::value placement) {
  placement_ = std::move(placement);
  const JsonView node(placement_);
  // If the Node lacks these two, the next report adds them.
  StringMap labels = node["labels"].Map();
  for (const char* key : {"kubernetes.io/os", "kubernetes.io/arch"}) labels.insert(facts_.labels.extract(key));
  facts_.labels = std::move(labels);
  facts_.taints.clear();
  for (const JsonView taint : node["taints"].Items()) {
    facts_.taints.push_back({taint["key"].String(), taint["value"].String(), taint["effect"].String()});
  }
  for (ResourceList* list : {&facts_.capacity, &facts_.allocatable}) {
    std::erase_if(*list, [](const auto& resource) { return IsExtendedResource(resource.first); });
    for (const auto& [resource, text] : node["extendedResources"].Map()) {
      if (const auto amount = Quantity::Parse(text)) (*list)[resource] = *amount;
    }
  }
}

}  // namespace podloop
