#include "agent/plugins/csi/use.h"

#include <fmt/core.h>

#include <algorithm>

#include "api/pod_facts.h"
#include "base/text.h"

namespace podloop::csi {
namespace {

constexpr std::string_view kKeyPrefix = "csi.storage.k8s.io/";

AccessMode AccessModeOf(const Use& use, const Capabilities& capabilities) {
  const std::string_view mode = use.access_modes.empty() ? std::string_view() : use.access_modes.front();
  if (mode == "ReadOnlyMany") return AccessMode::kMultiNodeReaderOnly;
  if (mode == "ReadWriteMany") return AccessMode::kMultiNodeMultiWriter;
  if (!capabilities.contains(Capability::kMultiWriter)) return AccessMode::kSingleNodeWriter;
  return mode == "ReadWriteOncePod" ? AccessMode::kSingleNodeSingleWriter : AccessMode::kSingleNodeMultiWriter;
}

wire::Access AccessOf(const Use& use, const Capabilities& capabilities) {
  wire::Access access;
  access.mutable_access_mode()->set_mode(static_cast<int>(AccessModeOf(use, capabilities)));
  if (use.volume.mode == Mode::kBlock) {
    access.mutable_block();
    return access;
  }
  wire::Access::Mount& mount = *access.mutable_mount();
  mount.set_fs_type(use.source.fs_type);
  for (const std::string& option : use.mount_options) mount.add_flags(option);
  if (const auto group = use.pod->spec.security.fs_group; group && capabilities.contains(Capability::kMountGroup))
    mount.set_group(std::to_string(*group));
  return access;
}

StringMap PodInfoOf(const Use& use) {
  const Pod& pod = *use.pod;
  return {{"pod.name", pod.name},
          {"pod.namespace", pod.ns},
          {"pod.uid", pod.uid.value},
          {"serviceAccount.name", pod.spec.service_account},
          {"ephemeral", use.volume.mode == Mode::kInline ? "true" : "false"}};
}

}  // namespace

const CsiVolume* CsiSourceOf(const VolumeRequest& request) {
  if (request.claim.persistent) return std::get_if<CsiVolume>(&request.claim.persistent->source);
  return std::get_if<CsiVolume>(&request.volume->source);
}

Result<Use> UseOf(const VolumeRequest& request) {
  Use use{.pod = request.pod,
          .volume_name = request.volume->name,
          .target = {request.pod->uid, request.volume->name},
          .source = *CsiSourceOf(request)};
  if (const auto* claim = std::get_if<ClaimVolume>(&request.volume->source)) {
    const PersistentVolume& persistent = *request.claim.persistent;
    use.claim_name = claim->claim_name;
    use.volume = {{use.source.driver, use.source.handle}};
    if (persistent.block) use.volume = {use.volume.id, Mode::kBlock, persistent.name};
    use.target.name = persistent.name;
    use.access_modes = persistent.access_modes;
    use.mount_options = persistent.mount_options;
    use.read_only = OnlyReadsClaim(request.pod->spec, claim->claim_name);
  } else {
    use.volume = {{use.source.driver, InlineHandle(use.target)}, Mode::kInline};
    use.read_only = use.source.read_only;
    // Whatever the server has passed on, a pod reads only its own namespace's Secrets.
    use.source.publish_secret.ns.clear();
  }
  const std::string& name = use.target.name;
  if (name.empty() || name.starts_with('.') || name.find_first_of(std::string_view("/\0", 2)) != std::string::npos)
    return Error{fmt::format("\"{}\" cannot be a volume's name", Printable(name)), Code::kInvalid};
  if (!IsDriverName(use.source.driver))
    return Error{fmt::format("\"{}\" cannot be a CSI driver's name", Printable(use.source.driver)), Code::kInvalid};
  if (use.volume.id.handle.empty()) return Error{"its PersistentVolume has no volumeHandle", Code::kInvalid};
  return use;
}

Status CheckLifecycleMode(const Use& use, const DriverSpec& spec) {
  const bool is_inline = use.volume.mode == Mode::kInline;
  if (is_inline ? spec.serves_inline : spec.serves_persistent) return {};
  return Error{fmt::format("CSI driver {} has no CSIDriver object with {} among its volumeLifecycleModes",
                           use.source.driver, is_inline ? "Ephemeral" : "Persistent"),
               Code::kInvalid};
}

std::string StagingPathFor(const NodeVolume& volume, const Capabilities& capabilities, const Layout& layout) {
  // As with the kubelet, a block volume is always told of one.
  const bool told =
      volume.mode == Mode::kBlock || (volume.mode == Mode::kFilesystem && capabilities.contains(Capability::kStage));
  return told ? layout.StagingPath(volume) : "";
}

wire::Stage StageRequest(const Use& use, const Terms& terms, const Layout& layout, const StringMap& secrets) {
  wire::Stage request;
  request.set_volume_id(use.volume.id.handle);
  request.set_staging_path(layout.StagingPath(use.volume));
  *request.mutable_access() = AccessOf(use, terms.capabilities);
  PutPairs(terms.publish_context, request.mutable_publish_context());
  PutPairs(secrets, request.mutable_secrets());
  PutPairs(use.source.attributes, request.mutable_volume_context());
  return request;
}

wire::Publish PublishRequest(const Use& use, const Terms& terms, const Layout& layout, StringMap secrets,
                             const std::string& tokens) {
  StringMap context = use.source.attributes;
  for (const auto& [key, value] : terms.spec.pod_info ? PodInfoOf(use) : StringMap())
    context[std::string(kKeyPrefix) + key] = value;
  if (!tokens.empty())
    (terms.spec.tokens_in_secrets ? secrets : context)[std::string(kKeyPrefix) + "serviceAccount.tokens"] = tokens;
  wire::Publish request;
  request.set_volume_id(use.volume.id.handle);
  request.set_staging_path(StagingPathFor(use.volume, terms.capabilities, layout));
  request.set_target_path(layout.TargetPath(use.volume.mode, use.target));
  request.set_read_only(use.read_only);
  *request.mutable_access() = AccessOf(use, terms.capabilities);
  PutPairs(terms.publish_context, request.mutable_publish_context());
  PutPairs(secrets, request.mutable_secrets());
  PutPairs(context, request.mutable_volume_context());
  return request;
}

wire::Expand ExpandRequest(const Use& use, const Terms& terms, const Layout& layout, const StringMap& secrets,
                           int64_t bytes) {
  wire::Expand request;
  request.set_volume_id(use.volume.id.handle);
  request.set_path(layout.TargetPath(use.volume.mode, use.target));
  request.set_staging_path(StagingPathFor(use.volume, terms.capabilities, layout));
  request.mutable_range()->set_required_bytes(bytes);
  *request.mutable_access() = AccessOf(use, terms.capabilities);
  PutPairs(secrets, request.mutable_secrets());
  return request;
}

wire::Undo UndoRequest(const VolumeId& id, const std::string& path) {
  wire::Undo request;
  request.set_volume_id(id.handle);
  request.set_path(path);
  return request;
}

bool NeedsOwnership(const Use& use, const Terms& terms) {
  if (!use.pod->spec.security.fs_group || use.read_only || use.volume.mode == Mode::kBlock) return false;
  if (terms.capabilities.contains(Capability::kMountGroup)) return false;
  if (terms.spec.fs_group_policy != FsGroupPolicy::kReadWriteOnceWithFsType)
    return terms.spec.fs_group_policy == FsGroupPolicy::kFile;
  const auto is_once = [](const std::string& mode) { return mode == "ReadWriteOnce" || mode == "ReadWriteOncePod"; };
  return !use.source.fs_type.empty() &&
         (use.volume.mode == Mode::kInline || std::ranges::any_of(use.access_modes, is_once));
}

}  // namespace podloop::csi
