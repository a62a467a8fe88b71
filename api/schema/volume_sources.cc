#include "api/schema/volume_sources.h"

namespace podloop {
namespace {

SecretName ReadSecretName(JsonView reference) { return {reference["namespace"].String(), reference["name"].String()}; }

}  // namespace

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
  } else {
    return nullptr;
  }
  volume.json =
      json::serialize(json::object{{"metadata", json::object{{"name", volume.name}}}, {"spec", spec.Value()}});
  return std::make_shared<const PersistentVolume>(std::move(volume));
}

}  // namespace podloop
