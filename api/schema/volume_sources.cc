#include "api/schema/volume_sources.h"

#include <fmt/core.h>

#include <algorithm>

#include "api/image_name.h"
#include "api/schema/container_reader.h"
#include "api/schema/value_readers.h"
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

KeyToPath ReadKeyToPath(JsonView item) {
  return {item["key"].String(), item["path"].String(), ReadIfSet(item["mode"], ReadInt)};
}

// `source` is a volume, or one source of a projected volume: they spell these kinds alike.
void ReadProjections(JsonView source, std::vector<Projection>& projections) {
  for (const auto& [key, kind] : {std::pair{"configMap", DataKind::kConfigMap}, {"secret", DataKind::kSecret}}) {
    if (const JsonView data = source[key]) {
      projections.emplace_back(DataProjection{ReadDataRef(data, kind), ReadEach(data["items"], ReadKeyToPath)});
    }
  }
  for (const JsonView item : source["downwardAPI"]["items"].Items()) {
    DownwardFile file{item["path"].String(), FieldRef{item["fieldRef"]["fieldPath"].String()},
                      ReadIfSet(item["mode"], ReadInt)};
    if (const JsonView ref = item["resourceFieldRef"]) file.value = ReadResourceRef(ref);
    projections.emplace_back(std::move(file));
  }
  if (const JsonView token = source["serviceAccountToken"]) {
    const Seconds lifetime = token["expirationSeconds"] ? ReadSeconds(token["expirationSeconds"]) : 1h;
    projections.emplace_back(TokenProjection{token["path"].String(), token["audience"].String(), lifetime});
  }
  if (const JsonView bundle = source["clusterTrustBundle"]) projections.emplace_back(ReadTrustBundle(bundle));
  if (const JsonView certificate = source["podCertificate"]) projections.emplace_back(ReadPodCertificate(certificate));
}

EmptyDirVolume ReadEmptyDir(JsonView dir) {
  constexpr std::string_view kHugeMedium = "HugePages";
  const std::string_view medium = dir["medium"].Text();
  EmptyDirVolume volume{!medium.empty(), ReadIfSet(dir["sizeLimit"], ReadQuantity)};
  if (medium.starts_with(kHugeMedium)) {
    const Result<Quantity> size = Quantity::Parse(medium.substr(std::min(medium.size(), kHugeMedium.size() + 1)));
    volume.huge_page_size = size ? *size : Quantity();
  }
  return volume;
}

ImageVolume ReadImageVolume(JsonView image) {
  const Result<ImageName> name = ParseImageName(image["reference"].Text());
  const PullPolicy usual = name && name->tag == "latest" ? PullPolicy::kAlways : PullPolicy::kIfNotPresent;
  return {image["reference"].String(), ReadIfSet(image["pullPolicy"], ReadPullPolicy).value_or(usual)};
}

decltype(Volume::source) ReadVolumeSource(JsonView volume, std::string_view pod_name) {
  if (const JsonView dir = volume["emptyDir"]) return ReadEmptyDir(dir);
  if (const JsonView image = volume["image"]) return ReadImageVolume(image);
  if (const JsonView host = volume["hostPath"]) {
    return HostPathVolume{host["path"].String(),
                          ReadEnum<HostPathType>(host["type"], {"", "DirectoryOrCreate", "Directory", "FileOrCreate",
                                                                "File", "Socket", "CharDevice", "BlockDevice"})};
  }
  if (const JsonView claim = volume["persistentVolumeClaim"]) {
    return ClaimVolume{.claim_name = claim["claimName"].String(), .read_only = claim["readOnly"].Bool()};
  }
  if (volume["ephemeral"]) {
    return ClaimVolume{.claim_name = std::string(pod_name) + "-" + volume["name"].String(), .ephemeral = true};
  }
  if (const JsonView csi = volume["csi"]) return ReadCsiVolume(csi);
  if (const JsonView nfs = volume["nfs"]) return ReadNfsVolume(nfs);
  using enum FilesVolume::Kind;
  for (const auto& [key, kind] : {std::pair{"configMap", kConfigMap},
                                  {"secret", kSecret},
                                  {"downwardAPI", kDownwardApi},
                                  {"projected", kProjected}}) {
    if (!volume[key]) continue;
    FilesVolume files{.kind = kind, .default_mode = ReadIntOr(volume[key]["defaultMode"], 0644)};
    ReadProjections(volume, files.sources);
    for (const JsonView source : volume[key]["sources"].Items()) ReadProjections(source, files.sources);
    return files;
  }
  return UnsupportedVolume{};
}

}  // namespace

Volume ReadVolume(JsonView volume, std::string_view pod_name) {
  return {volume["name"].String(), ReadVolumeSource(volume, pod_name)};
}

TrustBundleProjection ReadTrustBundle(JsonView source) {
  const JsonView selector = source["labelSelector"];
  return {.path = source["path"].String(),
          .name = source["name"].String(),
          .signer = source["signerName"].String(),
          .selector = selector ? std::optional(SelectorQuery(selector)) : std::nullopt,
          .optional = source["optional"].Bool()};
}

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
