#include "api/schema/volume_sources.h"

#include <fmt/core.h>

#include "base/text.h"

namespace podloop {
namespace {

SecretName ReadSecretName(JsonView reference) { return {reference["namespace"].String(), reference["name"].String()}; }

std::string SelectorQuery(JsonView selector) {
  std::vector<std::string> terms;
  for (const auto& [key, value] : selector["matchLabels"].Map()) terms.push_back(fmt::format("{}={}", key, value));
  for (const JsonView term : selector["matchExpressions"].Items()) {
    const std::string_view op = term["operator"].Text();
    const std::string key = term["key"].String();
    if (op == "Exists" || op == "DoesNotExist") {
      terms.push_back(op == "Exists" ? key : "!" + key);
    } else {
      terms.push_back(fmt::format("{} {} ({})", key, Lower(op), Join(term["values"].Strings(), ",")));
    }
  }
  return Join(terms, ",");
}

}  // namespace

TrustBundleProjection ReadTrustBundle(JsonView source) {
  const JsonView selector = source["labelSelector"];
  return {.path = source["path"].String(),
          .name = source["name"].String(),
          .signer = source["signerName"].String(),
          .selector = selector ? std::optional(SelectorQuery(selector)) : std::nullopt,
          .optional = source["optional"].Bool()};
}

CertificateProjection ReadPodCertificate(JsonView source) {
  const std::optional<int64_t> lifetime = source["maxExpirationSeconds"].OptionalInt();
  return {.signer = source["signerName"].String(),
          .key_type = source["keyType"].String(),
          .max_lifetime = lifetime ? std::optional(Seconds(*lifetime)) : std::nullopt,
          .bundle_path = source["credentialBundlePath"].String(),
          .key_path = source["keyPath"].String(),
          .chain_path = source["certificateChainPath"].String(),
          .user_annotations = source["userAnnotations"].Map()};
}

CsiVolume ReadCsiVolume(JsonView csi) {
  return {.driver = csi["driver"].String(),
          .handle = csi["volumeHandle"].String(),
          .fs_type = csi["fsType"].String(),
          .attributes = csi["volumeAttributes"].Map(),
          .stage_secret = ReadSecretName(csi["nodeStageSecretRef"]),
          .publish_secret = ReadSecretName(csi["nodePublishSecretRef"]),
          .expand_secret = ReadSecretName(csi["nodeExpandSecretRef"]),
          .read_only = csi["readOnly"].Bool()};
}

NfsVolume ReadNfsVolume(JsonView nfs) { return {nfs["server"].String(), nfs["path"].String(), nfs["readOnly"].Bool()}; }

std::shared_ptr<const PersistentVolume> ReadPersistentVolume(JsonView object) {
  const JsonView spec = object["spec"];
  PersistentVolume volume{.name = object["metadata"]["name"].String(),
                          .block = spec["volumeMode"].Text() == "Block",
                          .access_modes = spec["accessModes"].Strings(),
                          .mount_options = spec["mountOptions"].Strings()};
  if (spec["csi"]) {
    volume.source = ReadCsiVolume(spec["csi"]);
  } else if (spec["nfs"]) {
    volume.source = ReadNfsVolume(spec["nfs"]);
  } else if (spec["local"]) {
    volume.source = LocalVolume{spec["local"]["path"].String(), spec["local"]["fsType"].String()};
  } else if (spec["hostPath"]) {
    return nullptr;
  } else {
    volume.source = UnsupportedVolume();
  }
  volume.json =
      json::serialize(json::object{{"metadata", json::object{{"name", volume.name}}}, {"spec", spec.Value()}});
  return std::make_shared<const PersistentVolume>(std::move(volume));
}

}  // namespace podloop
