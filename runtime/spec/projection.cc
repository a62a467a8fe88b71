#include "runtime/spec/projection.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "runtime/spec/downward.h"

namespace podloop {
namespace {

Status AddFile(ProjectedFiles& files, const std::string& path, ProjectedFile file) {
  std::string clean = CleanRelativePath(path);
  // Names that start with ".." belong to the volume's layout.
  if (clean.empty() || clean.starts_with("..") || path.starts_with('/') ||
      ("/" + path + "/").find("/../") != std::string::npos) {
    return Error{fmt::format("\"{}\" must be a relative path that has no '..' and does not start with it", path),
                 Code::kInvalid};
  }
  files.insert_or_assign(std::move(clean), std::move(file));
  return {};
}

Status AddData(ProjectedFiles& files, const DataProjection& source, int default_mode, const Pod& pod,
               const Resolved& resolved) {
  const auto found = resolved.Find(source.object);
  if (!found) return found.error();
  if (!*found) return {};
  const DataObject& object = **found;
  std::vector<KeyToPath> items = source.items;
  if (items.empty()) {
    for (const StringMap* map : {&object.data, &object.binary_data}) {
      for (const auto& [key, value] : *map) items.push_back({.key = key, .path = key});
    }
  }
  for (const KeyToPath& item : items) {
    const StringMap& map = object.data.contains(item.key) ? object.data : object.binary_data;
    if (const auto value = map.find(item.key); value != map.end()) {
      if (auto added = AddFile(files, item.path, {value->second, item.mode.value_or(default_mode)}); !added)
        return added;
    } else if (!source.object.optional) {
      return MissingKey(source.object, pod.ns, item.key);
    }
  }
  return {};
}

Status AddDownward(ProjectedFiles& files, const DownwardFile& source, int default_mode, const Pod& pod,
                   const NodeFacts& node) {
  const auto* field = std::get_if<FieldRef>(&source.value);
  auto value = field != nullptr ? FieldValue(*field, pod, {}, node)
                                : ResourceValue(std::get<ResourceRef>(source.value), pod, "", node);
  if (!value) return value.error();
  return AddFile(files, source.path, {std::move(*value), source.mode.value_or(default_mode)});
}

// The user that every container runs as, if the spec names one.
std::optional<int64_t> CommonUser(const PodSpec& spec) {
  std::optional<int64_t> common;
  for (const Container& container : spec.containers) {
    if (container.role == ContainerRole::kEphemeral) continue;
    const auto user = container.security.run_as_user ? container.security.run_as_user : spec.security.run_as_user;
    if (!user || (common && common != user)) return std::nullopt;
    common = user;
  }
  return common;
}

// For the pod's own user or group alone, where the spec names one. The kubelet treats trust bundles so too.
ProjectedFile GuardedFile(std::string bytes, int default_mode, const Pod& pod) {
  const auto owner = CommonUser(pod.spec);
  return {std::move(bytes), owner || pod.spec.security.fs_group ? 0600 : default_mode, owner};
}

Status AddToken(ProjectedFiles& files, const TokenProjection& source, int default_mode, const Pod& pod,
                const Resolved& resolved) {
  const auto token = resolved.tokens.find(source.path);
  if (token == resolved.tokens.end()) return Error{"no service account token for " + source.path};
  return AddFile(files, source.path, GuardedFile(token->second, default_mode, pod));
}

Status AddTrustBundle(ProjectedFiles& files, const TrustBundleProjection& source, size_t place, int default_mode,
                      const Pod& pod, const Resolved& resolved) {
  const auto pem = resolved.trust_bundles.find(place);
  if (pem == resolved.trust_bundles.end()) return Error{"no trust bundle for " + source.path};
  return AddFile(files, source.path, GuardedFile(pem->second, default_mode, pod));
}

Status AddCredential(ProjectedFiles& files, const CertificateProjection& source, size_t place, int default_mode,
                     const Pod& pod, const Resolved& resolved) {
  const auto found = resolved.credentials.find(place);
  if (found == resolved.credentials.end()) return Error{"no certificate from signer " + source.signer};
  const auto add = [&](const std::string& path, std::string bytes) {
    return path.empty() ? Status() : AddFile(files, path, GuardedFile(std::move(bytes), default_mode, pod));
  };
  const PodCredential& credential = found->second;
  Status added = add(source.bundle_path, credential.key + credential.chain);
  if (added) added = add(source.key_path, credential.key);
  return added ? add(source.chain_path, credential.chain) : added;
}

}  // namespace

Task<Result<Resolved>> ResolveSources(PodPtr pod, References& references, std::string volume_name,
                                      const FilesVolume& volume) {
  Resolved resolved;
  // A certificate that is not there yet does not end the round, so that the signers work side by side.
  Status certified;
  for (size_t place = 0; place < volume.sources.size(); ++place) {
    const Projection& source = volume.sources[place];
    if (const auto* data = std::get_if<DataProjection>(&source)) {
      const Status asked = co_await ResolveData(pod, references, data->object, resolved);
      if (!asked) co_return asked.error();
    } else if (const auto* wanted = std::get_if<TokenProjection>(&source)) {
      auto token = co_await references.Token(pod, *wanted);
      if (!token) co_return token.error();
      resolved.tokens[wanted->path] = std::move(*token);
    } else if (const auto* bundle = std::get_if<TrustBundleProjection>(&source)) {
      auto pem = co_await references.TrustBundle(pod, *bundle);
      if (!pem) co_return pem.error();
      resolved.trust_bundles[place] = std::move(*pem);
    } else if (const auto* certificate = std::get_if<CertificateProjection>(&source)) {
      auto credential = co_await references.Certificate(pod, fmt::format("{}/{}", volume_name, place), *certificate);
      if (credential) {
        resolved.credentials[place] = std::move(*credential);
      } else if (certified) {
        certified = credential.error();
      }
    }
  }
  if (!certified) co_return certified.error();
  co_return resolved;
}

Result<ProjectedFiles> Project(const Pod& pod, const FilesVolume& volume, const Resolved& resolved,
                               const NodeFacts& node) {
  ProjectedFiles files;
  for (size_t place = 0; place < volume.sources.size(); ++place) {
    const Projection& source = volume.sources[place];
    Status added;
    if (const auto* data = std::get_if<DataProjection>(&source)) {
      added = AddData(files, *data, volume.default_mode, pod, resolved);
    } else if (const auto* downward = std::get_if<DownwardFile>(&source)) {
      added = AddDownward(files, *downward, volume.default_mode, pod, node);
    } else if (const auto* token = std::get_if<TokenProjection>(&source)) {
      added = AddToken(files, *token, volume.default_mode, pod, resolved);
    } else if (const auto* bundle = std::get_if<TrustBundleProjection>(&source)) {
      added = AddTrustBundle(files, *bundle, place, volume.default_mode, pod, resolved);
    } else if (const auto* certificate = std::get_if<CertificateProjection>(&source)) {
      added = AddCredential(files, *certificate, place, volume.default_mode, pod, resolved);
    }
    if (!added) return added.error();
  }
  return files;
}

std::vector<std::string> NestedMountPoints(const Pod& pod, std::string_view volume) {
  std::vector<std::string> nested;
  for (const Container& container : pod.spec.containers) {
    for (const VolumeMount& outer : container.mounts) {
      if (outer.name != volume || !outer.sub_path.empty() || !outer.sub_path_expr.empty()) continue;
      const std::string prefix = CleanRelativePath(outer.mount_path) + "/";
      std::vector<std::string> inner{container.termination_message_path, "/etc/hosts", "/etc/hostname",
                                     "/etc/resolv.conf"};
      for (const VolumeMount& mount : container.mounts) inner.push_back(mount.mount_path);
      for (const std::string& mount_path : inner) {
        const std::string path = CleanRelativePath(mount_path);
        if (path.starts_with(prefix)) nested.push_back(path.substr(prefix.size()));
      }
    }
  }
  return nested;
}

bool IsOptional(const FilesVolume& volume, const std::string& path) {
  const std::string wanted = CleanRelativePath(path) + "/";
  const auto supplies = [&](const KeyToPath& item) { return (CleanRelativePath(item.path) + "/").starts_with(wanted); };
  return std::ranges::any_of(volume.sources, [&](const Projection& source) {
    const auto* data = std::get_if<DataProjection>(&source);
    return data != nullptr && data->object.optional &&
           (data->items.empty() || std::ranges::any_of(data->items, supplies));
  });
}

std::string CleanRelativePath(const std::string& path) {
  std::string clean = std::filesystem::path("/" + path).lexically_normal().relative_path();
  if (clean.ends_with('/')) clean.pop_back();
  return clean;
}

}  // namespace podloop
