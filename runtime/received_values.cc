#include "runtime/received_values.h"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "api/pod_facts.h"
#include "base/files.h"

namespace podloop {
namespace {

bool HoldsSecret(const Volume& volume) {
  const auto* const files = std::get_if<FilesVolume>(&volume.source);
  return files != nullptr && HoldsSecrets(*files);
}

bool ReceivesVariables(const Container& container) {
  return !container.env_from.empty() || std::ranges::any_of(container.env, [](const EnvVar& variable) {
    return !std::holds_alternative<std::string>(variable.value);
  });
}

// A volume's links all lead to files within it, so none is followed.
void HideFilesAt(const std::string& path, Redaction& redaction) {
  std::error_code ignored;
  const std::filesystem::file_status found = std::filesystem::symlink_status(path, ignored);
  if (std::filesystem::is_regular_file(found)) {
    if (const Result<std::string> bytes = ReadFile(path)) redaction.Hide(*bytes);
  } else if (std::filesystem::is_directory(found)) {
    const auto names = ListFolder(path);
    if (!names) return redaction.HideAll();
    for (const std::string& name : *names) HideFilesAt(std::filesystem::path(path) / name, redaction);
  }
}

bool ProjectsSecret(const Volume& volume) {
  return std::ranges::any_of(std::get<FilesVolume>(volume.source).sources, [](const Projection& source) {
    if (std::holds_alternative<CertificateProjection>(source)) return true;  // Its successor is another key.
    const auto* const data = std::get_if<DataProjection>(&source);
    return data != nullptr && data->object.kind == DataKind::kSecret;
  });
}

// A volume is empty after a reboot, and has a new ..data after an edit. A sub-path is a copy, which only a reboot
// takes.
bool HoldsWhatWasRead(const Volume& volume, const VolumeMount& asked, const std::string& path, WallTime started_at) {
  std::error_code missing;
  if (!asked.sub_path.empty() || !asked.sub_path_expr.empty())
    return !std::filesystem::is_empty(path, missing) && !missing;
  struct stat version{};
  if (lstat((path + "/..data").c_str(), &version) != 0) return false;
  const WallTime made_at(Seconds(version.st_mtim.tv_sec) + std::chrono::nanoseconds(version.st_mtim.tv_nsec));
  // A token is renewed every hour, and its successor begins alike.
  return started_at == WallTime() || made_at <= started_at || !ProjectsSecret(volume);
}

}  // namespace

bool ReceivesValues(const Pod& pod) {
  // A pod that is known only from the runtime has no containers in its spec.
  return pod.spec.containers.empty() || std::ranges::any_of(pod.spec.containers, ReceivesVariables) ||
         std::ranges::any_of(pod.spec.volumes, HoldsSecret);
}

std::optional<StringMap> VariablesIn(const cri::ContainerStatus& status) {
  const Result<json::value> info = ParseJson(status.info);
  const JsonView process = info ? JsonView(*info)["runtimeSpec"]["process"] : JsonView();
  if (!process) return std::nullopt;
  StringMap variables;
  for (const JsonView entry : process["env"].Items()) {
    const std::string_view text = entry.Text();
    const size_t equals = text.find('=');
    if (equals != std::string_view::npos) variables[std::string(text.substr(0, equals))] = text.substr(equals + 1);
  }
  return variables;
}

void HideReceivedValues(const Pod& pod, const cri::ContainerStatus& status, Redaction& redaction) {
  const Container* const container = pod.FindContainer(status.name);
  if (const std::optional<StringMap> variables = VariablesIn(status)) {
    redaction.HideVariables(container, *variables);
  } else if (container == nullptr || ReceivesVariables(*container)) {
    redaction.HideAll();
  }
  if (container == nullptr) return;
  for (const VolumeMount& asked : container->mounts) {
    const auto volume = std::ranges::find(pod.spec.volumes, asked.name, &Volume::name);
    if (volume == pod.spec.volumes.end() || !HoldsSecret(*volume)) continue;
    const std::string path = (asked.mount_path.starts_with('/') ? "" : "/") + asked.mount_path;
    const auto mount = std::ranges::find(status.mounts, path, &cri::Mount::container_path);
    if (mount == status.mounts.end()) continue;
    if (!HoldsWhatWasRead(*volume, asked, mount->host_path, status.started_at)) return redaction.HideAll();
    HideFilesAt(mount->host_path, redaction);
  }
}

}  // namespace podloop
