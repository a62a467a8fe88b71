#pragma once

#include "agent/ctl/terminal.h"
#include "api/settings.h"
#include "base/result.h"
#include "runtime/cri_types.h"

namespace podloop::ctl {

// What `doctor` has found out. `kubelet`, `swap` and `manifests` say what is wrong, and are empty if nothing is.
struct Machine {
  Settings settings;
  bool root = true;
  Status agent;  // Whether it answers on its socket.
  std::vector<std::string> agent_problems;
  std::vector<std::string> registered_plugins;                       // Their names.
  std::vector<std::pair<std::string, std::string>> refused_plugins;  // Each socket, and why.
  Result<cri::Version> runtime = Error{};
  cri::RuntimeStatus runtime_status;
  std::optional<CgroupDriver> runtime_driver;  // If the runtime tells it.
  bool systemd = false;
  bool sandbox_image_present = false;
  std::vector<std::string> missing_plugins;  // Paths that the CNI configuration needs.
  std::string kubelet;
  std::string swap;
  std::vector<std::pair<std::string, int>> taken_ports;  // With the setting that names each.
  std::vector<std::string> unwritable;
  std::string manifests;
  bool manifests_open_to_all = false;
  int faulty_manifests = 0;
};

struct Check {
  enum class Result { kOk, kWarning, kFailed };
  Result result = Result::kOk;
  std::string name;
  std::string finding;
  std::string remedy{};
};

// Pure.
std::vector<Check> Diagnose(const Machine& machine);

}  // namespace podloop::ctl
