#include "runtime/received_values.h"

#include <algorithm>
#include <filesystem>

#include "base/files.h"

namespace podloop {
namespace {

bool HoldsSecret(const Volume& volume) {
  const auto* const files = std::get_if<FilesVolume>(&volume.source);
  return files != nullptr && std::ranges::any_of(files->sources, [](const Projection& source) {
           const auto* const data = std::get_if<DataProjection>(&source);
           return data != nullptr ? data->object.kind == DataKind::kSecret
                                  : std::holds_alternative<TokenProjection>(source);
         });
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
    if (mount != status.mounts.end()) HideFilesAt(mount->host_path, redaction);
  }
}

}  // namespace podloop
