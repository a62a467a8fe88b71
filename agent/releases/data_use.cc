#include "agent/releases/data_use.h"

#include <fmt/format.h>

#include "api/pod_facts.h"
#include "api/reason.h"
#include "base/text.h"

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

Error MissingData(std::string message) {
  return {std::move(message), Code::kNotFound, Reason::kCreateContainerConfigError};
}

}  // namespace

Task<Status> CheckData(References& references, PodPtr pod) {
  for (const DataRef& ref : DataRefsOf(pod->spec)) {
    if (ref.optional) continue;
    if (const auto data = co_await references.Data(pod, ref.kind, ref.name); !data) {
      co_return MissingData(data.error().message);
    }
  }
  for (const auto& [ref, key, as_file] : NeededKeys(pod->spec)) {
    const auto data = co_await references.Data(pod, ref.kind, ref.name);
    if (data && ((*data)->data.contains(key) || (as_file && (*data)->binary_data.contains(key)))) continue;
    co_return MissingData(fmt::format("couldn't find key {} in {} {}/{}", key,
                                      ref.kind == DataKind::kSecret ? "Secret" : "ConfigMap", pod->ns, ref.name));
  }
  co_return {};
}

Task<std::string> DataFingerprint(References& references, PodPtr pod) {
  // Running containers have no use for a new pull secret.
  PodSpec spec = pod->spec;
  spec.image_pull_secrets.clear();
  json::array contents;
  for (const DataRef& ref : DataRefsOf(spec)) {
    const auto data = co_await references.Data(pod, ref.kind, ref.name);
    contents.emplace_back(data ? json::value(json::array{ToJson((*data)->data), ToJson((*data)->binary_data)})
                               : json::value());
  }
  co_return fmt::format("{:016x}", Fingerprint(json::serialize(contents)));
}

}  // namespace podloop
