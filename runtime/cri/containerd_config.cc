#include "runtime/cri/containerd_config.h"

#include "base/text.h"

namespace podloop::cri {

json::value ContainerdConfig(const RuntimeStatus& status) {
  const auto text = status.info.find("config");
  Result<json::value> config = ParseJson(text != status.info.end() ? text->second : "");
  return config ? std::move(*config) : json::value();
}

std::optional<CgroupDriver> CgroupDriverIn(JsonView config) {
  const JsonView handler = config["containerd"]["runtimes"][config["containerd"]["defaultRuntimeName"].Text()];
  const std::string_view shim = handler["runtimeType"].Text();
  bool systemd = false;
  if (shim == "io.containerd.runtime.v1.linux") {
    systemd = config["systemdCgroup"].Bool();
  } else if (shim.starts_with("io.containerd.runc.")) {
    // The options are shown as they were written, and containerd reads them in more than one case.
    for (const auto& [name, value] : handler["options"].Members()) {
      if (EqualsIgnoringCase(name, "SystemdCgroup")) systemd = JsonView(value).Bool();
    }
  } else {
    return std::nullopt;
  }
  return systemd ? CgroupDriver::kSystemd : CgroupDriver::kCgroupfs;
}

}  // namespace podloop::cri
