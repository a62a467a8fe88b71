#include "api/pod_facts.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace podloop {
namespace {

void AddTo(ResourceList& total, const ResourceList& more) {
  for (const auto& [name, amount] : more) total[name] += amount;
}

void RaiseTo(ResourceList& total, const ResourceList& floor) {
  for (const auto& [name, amount] : floor) {
    Quantity& entry = total.emplace(name, amount).first->second;
    entry = std::max(entry, amount);
  }
}

}  // namespace

ResourceList ContainerTotal(const PodSpec& spec, ResourceList Resources::* side) {
  ResourceList running;
  ResourceList init_peak;
  for (const Container& container : spec.containers) {
    if (container.role == ContainerRole::kInit) {
      ResourceList with_sidecars = running;
      AddTo(with_sidecars, container.resources.*side);
      RaiseTo(init_peak, with_sidecars);
    } else if (container.role != ContainerRole::kEphemeral) {
      AddTo(running, container.resources.*side);
    }
  }
  RaiseTo(running, init_peak);
  return running;
}

Qos QosOf(const PodSpec& spec) {
  if (spec.qos) return *spec.qos;
  bool any = false;
  bool guaranteed = true;
  const auto consider = [&](const Resources& resources) {
    for (const std::string_view name : {"cpu", "memory"}) {
      const Quantity request = AmountOf(resources.requests, name);
      const Quantity limit = AmountOf(resources.limits, name);
      any = any || request > Quantity() || limit > Quantity();
      guaranteed = guaranteed && limit > Quantity() && request == limit;
    }
  };
  if (spec.resources != Resources()) {
    consider(spec.resources);
  } else {
    for (const Container& container : spec.containers) {
      if (container.role != ContainerRole::kEphemeral) consider(container.resources);
    }
  }
  return !any ? Qos::kBestEffort : guaranteed ? Qos::kGuaranteed : Qos::kBurstable;
}

ResourceList TotalRequests(const PodSpec& spec) {
  ResourceList total = spec.resources.requests;
  total.merge(ContainerTotal(spec, &Resources::requests));
  AddTo(total, spec.overhead);
  return total;
}

ResourceList TotalLimits(const PodSpec& spec) {
  ResourceList total = spec.resources.limits;
  total.merge(ContainerTotal(spec, &Resources::limits));
  std::erase_if(total, [&](const auto& entry) {
    const auto unlimited = [&](const Container& container) {
      return container.role != ContainerRole::kEphemeral &&
             AmountOf(container.resources.limits, entry.first) == Quantity();
    };
    return AmountOf(spec.resources.limits, entry.first) == Quantity() &&
           std::ranges::any_of(spec.containers, unlimited);
  });
  for (auto& [name, amount] : total) amount += AmountOf(spec.overhead, name);
  return total;
}

int32_t PriorityOf(const Pod& pod) {
  return pod.spec.priority.value_or(pod.spec.priority_class.starts_with("system-") ? kSystemPriority : 0);
}

bool IsCritical(const Pod& pod) {
  // No API server has turned an app's priorityClassName into a number.
  if (pod.IsFromApp()) return PriorityOf(pod) >= kSystemPriority;
  return pod.IsFromManifest() || pod.spec.priority.value_or(0) >= kSystemPriority;
}

uint32_t ContainerHash(const Container& container) {
  // The kubelet hashes a Go debug dump of these bytes (HashContainer), and must agree with us across a takeover.
  const std::string text = json::serialize(json::object{{"image", container.image}, {"name", container.name}});
  const std::vector<uint8_t> bytes(text.begin(), text.end());
  uint32_t hash = 0x811c9dc5;
  for (const char c : fmt::format("([]uint8)[{}]", fmt::join(bytes, " "))) {
    hash = (hash ^ static_cast<uint8_t>(c)) * 0x01000193;
  }
  return hash;
}

std::vector<const Volume*> MountedVolumes(const PodSpec& spec) {
  std::set<std::string_view> names;
  for (const Container& container : spec.containers) {
    for (const VolumeMount& mount : container.mounts) names.insert(mount.name);
    for (const VolumeDevice& device : container.volume_devices) names.insert(device.name);
  }
  std::vector<const Volume*> volumes;
  for (const Volume& volume : spec.volumes) {
    if (names.contains(volume.name)) volumes.push_back(&volume);
  }
  return volumes;
}

bool OnlyReadsClaim(const PodSpec& spec, const std::string& claim_name) {
  return std::ranges::none_of(spec.volumes, [&](const Volume& volume) {
    const auto* claim = std::get_if<ClaimVolume>(&volume.source);
    return claim != nullptr && claim->claim_name == claim_name && !claim->read_only;
  });
}

bool HoldsSecrets(const FilesVolume& volume) {
  return std::ranges::any_of(volume.sources, [](const Projection& source) {
    const auto* data = std::get_if<DataProjection>(&source);
    if (data != nullptr) return data->object.kind == DataKind::kSecret;
    return std::holds_alternative<TokenProjection>(source) || std::holds_alternative<CertificateProjection>(source);
  });
}

std::vector<ImageUse> ImagesOf(const PodSpec& spec, const Container& container) {
  std::vector<ImageUse> uses{{container.name, container.image, container.pull_policy}};
  for (const Volume& volume : spec.volumes) {
    const auto* image = std::get_if<ImageVolume>(&volume.source);
    if (image != nullptr && std::ranges::count(container.mounts, volume.name, &VolumeMount::name) > 0)
      uses.push_back({container.name, image->reference, image->pull_policy, volume.name});
  }
  return uses;
}

std::vector<ImageUse> ImagesOf(const PodSpec& spec) {
  std::vector<ImageUse> uses;
  for (const Container& container : spec.containers)
    std::ranges::move(ImagesOf(spec, container), std::back_inserter(uses));
  return uses;
}

int64_t ExclusiveCpusOf(const PodSpec& spec, const Container& container) {
  const int64_t millicores = AmountOf(container.resources.requests, "cpu").MilliValue();
  const bool pinned = millicores % 1000 == 0 && spec.resources == Resources() && QosOf(spec) == Qos::kGuaranteed;
  return pinned ? millicores / 1000 : 0;
}

bool MaySwap(const Pod& pod, const Container& container) {
  const Quantity request = AmountOf(container.resources.requests, "memory");
  return request > Quantity() && request != AmountOf(container.resources.limits, "memory") && !IsCritical(pod) &&
         QosOf(pod.spec) == Qos::kBurstable;
}

std::vector<DataRef> DataRefsOf(const PodSpec& spec) {
  std::vector<DataRef> refs;
  for (const Container& container : spec.containers) {
    for (const EnvFrom& from : container.env_from) refs.push_back(from.object);
    for (const EnvVar& variable : container.env) {
      if (const auto* key = std::get_if<KeyRef>(&variable.value)) refs.push_back(key->object);
    }
  }
  for (const Volume* volume : MountedVolumes(spec)) {
    const auto* files = std::get_if<FilesVolume>(&volume->source);
    if (files == nullptr) continue;
    for (const Projection& source : files->sources) {
      if (const auto* data = std::get_if<DataProjection>(&source)) refs.push_back(data->object);
    }
  }
  for (const std::string& name : spec.image_pull_secrets) refs.push_back({DataKind::kSecret, name, true});
  // A required use sorts before an optional one, so it is the one that stays.
  std::ranges::sort(refs);
  const auto same = [](const DataRef& a, const DataRef& b) { return a.kind == b.kind && a.name == b.name; };
  refs.erase(std::unique(refs.begin(), refs.end(), same), refs.end());
  return refs;
}

}  // namespace podloop
