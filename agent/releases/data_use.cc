#include "agent/releases/data_use.h"

#include <fmt/format.h>

#include "api/pod_facts.h"
#include "api/reason.h"
#include "base/text.h"
#include "runtime/spec/projection.h"

namespace podloop {
namespace {

struct NeededKey {
  DataRef object;
  std::string key;
  bool as_file = false;
};

std::vector<NeededKey> NeededKeys(const PodSpec& spec) {
  std::vector<NeededKey> keys;
  for (const Container& container : spec.containers) {
    for (const EnvVar& variable : container.env) {
      if (const auto* ref = std::get_if<KeyRef>(&variable.value)) keys.push_back({ref->object, ref->key});
    }
  }
  for (const Volume* volume : MountedVolumes(spec)) {
    const auto* files = std::get_if<FilesVolume>(&volume->source);
    if (files == nullptr) continue;
    for (const Projection& source : files->sources) {
      const auto* data = std::get_if<DataProjection>(&source);
      if (data == nullptr) continue;
      for (const KeyToPath& item : data->items) keys.push_back({data->object, item.key, true});
    }
  }
  std::erase_if(keys, [](const NeededKey& key) { return key.object.optional; });
  return keys;
}

std::string_view KindName(DataKind kind) { return kind == DataKind::kSecret ? "Secret" : "ConfigMap"; }

Error MissingData(std::string message) {
  return {std::move(message), Code::kNotFound, Reason::kCreateContainerConfigError};
}

bool HoldsPath(const FilesVolume& volume, const std::string& path, const DataSet& data) {
  const auto leads_to = [&](const std::string& file) {
    return (CleanRelativePath(file) + "/").starts_with(path + "/");
  };
  return std::ranges::any_of(volume.sources, [&](const Projection& source) {
    if (const auto* file = std::get_if<DownwardFile>(&source)) return leads_to(file->path);
    if (const auto* token = std::get_if<TokenProjection>(&source)) return leads_to(token->path);
    const auto& projected = std::get<DataProjection>(source);
    if (!projected.items.empty()) return std::ranges::any_of(projected.items, leads_to, &KeyToPath::path);
    const DataPtr object = FindIn(data, NameOf(projected.object));
    return object && (object->data.contains(path) || object->binary_data.contains(path));
  });
}

Status CheckSubPaths(const PodSpec& spec, const Container& container, const DataSet& data) {
  for (const VolumeMount& mount : container.mounts) {
    const std::string path = CleanRelativePath(mount.sub_path);
    // "." and "..data" name the volume's own layout.
    if (path.empty() || path.starts_with("..")) continue;
    const auto volume = std::ranges::find(spec.volumes, mount.name, &Volume::name);
    const auto* files = volume != spec.volumes.end() ? std::get_if<FilesVolume>(&volume->source) : nullptr;
    if (files == nullptr || IsOptional(*files, path) || HoldsPath(*files, path, data)) continue;
    return MissingData(fmt::format(R"(volume "{}" has no file {} for the subPath of container "{}")", mount.name, path,
                                   container.name));
  }
  return {};
}

}  // namespace

std::string Describe(const DataName& object) { return fmt::format("{} {}", KindName(object.kind), object.name); }

Error NotFound(const DataName& object) {
  return {fmt::format("{} \"{}\" not found", Lower(KindName(object.kind)), object.name), Code::kNotFound};
}

DataPtr FindIn(const DataSet& data, const DataName& object) {
  const auto found = data.find(object);
  return found == data.end() ? nullptr : found->second;
}

bool SameData(const DataPtr& one, const DataPtr& other) { return one == other || (one && other && *one == *other); }

std::set<DataName> DataNamesOf(const PodSpec& spec) {
  std::set<DataName> objects;
  for (const DataRef& ref : DataRefsOf(spec)) objects.insert(NameOf(ref));
  return objects;
}

std::set<DataName> DataOfContainers(const PodSpec& spec) {
  if (spec.image_pull_secrets.empty()) return DataNamesOf(spec);
  return DataNamesOf({.containers = spec.containers, .volumes = spec.volumes});
}

std::set<DataName> DataOfEnvironment(const PodSpec& spec) { return DataNamesOf({.containers = spec.containers}); }

Task<DataSet> ReadData(References& references, PodPtr pod, std::set<DataName> objects) {
  DataSet data;
  for (const DataName& object : objects) {
    const auto found = co_await references.Data(pod, object.kind, object.name);
    data[object] = found ? *found : nullptr;
  }
  co_return data;
}

Status CheckData(const Pod& pod, const DataSet& data) {
  for (const DataRef& ref : DataRefsOf(pod.spec)) {
    if (ref.optional || FindIn(data, NameOf(ref))) continue;
    return MissingData(NotFound(NameOf(ref)).message);
  }
  for (const auto& [ref, key, as_file] : NeededKeys(pod.spec)) {
    const DataPtr object = FindIn(data, NameOf(ref));
    if (object && (object->data.contains(key) || (as_file && object->binary_data.contains(key)))) continue;
    return MissingData(fmt::format("couldn't find key {} in {} {}/{}", key, KindName(ref.kind), pod.ns, ref.name));
  }
  for (const Container& container : pod.spec.containers) {
    if (Status found = CheckSubPaths(pod.spec, container, data); !found) return found;
  }
  return {};
}

// Frozen: ledgers hold it, so a change would restart pods at an upgrade.
std::string ConfigOf(const Pod& pod, const DataSet& data) {
  if (!pod.options.restart_on_config_change) return "";
  json::array contents;
  for (const DataName& name : DataOfContainers(pod.spec)) {
    const DataPtr object = FindIn(data, name);
    contents.emplace_back(object ? json::value(json::array{ToJson(object->data), ToJson(object->binary_data)})
                                 : json::value());
  }
  return fmt::format("{:016x}", Fingerprint(json::serialize(contents)));
}

}  // namespace podloop
