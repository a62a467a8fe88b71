#pragma once

#include <array>

#include "agent/ctl/client/client.h"
#include "api/settings.h"
#include "base/result.h"
#include "runtime/cri_types.h"

namespace podloop::ctl {

// What the kubelet writes to the kernel as it starts, and podloop does not. `podloop-kubeadm` has the same list.
inline constexpr auto kKubeletTunables = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"kernel.keys.root_maxbytes", "25000000"},
    {"kernel.keys.root_maxkeys", "1000000"},
    {"kernel.panic", "10"},
    {"kernel.panic_on_oops", "1"},
    {"vm.overcommit_memory", "1"},
    {"vm.panic_on_oom", "0"},
});

// What Services and local pod names depend on.
struct ForwardingFacts {
  Result<std::string> ruleset = std::string();  // From `nft list ruleset`. kNotFound if there is no nft.
  std::string legacy_rules;                     // From `iptables-legacy -S`, where that has a filter table.
  bool ip_forward = true;
  bool default_route = true;
};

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
  size_t running_pods = 0;
  Result<CgroupDriver> runtime_driver = Error{"it does not answer"};  // kUnimplemented if it does not tell.
  // That of an agent which runs on this runtime. Nothing while none is bound to one.
  Result<std::optional<CgroupDriver>> agent_driver = std::optional<CgroupDriver>();
  bool systemd = false;
  Result<std::string> sandbox_image = Error{"it does not answer"};
  Status sandbox_image_found = Error{"it does not answer"};
  // Paths that the CNI configuration needs. Nothing if the runtime does not show that.
  std::optional<std::vector<std::string>> missing_plugins;
  StringMap tunables;  // Those of kKubeletTunables that could be read.
  std::string kubelet;
  std::string swap;
  std::vector<std::pair<std::string, int>> taken_ports;  // With the setting that names each.
  std::vector<std::string> unwritable;
  std::string manifests;
  bool manifests_open_to_all = false;
  int faulty_manifests = 0;
  int unread_manifests = 0;
  std::optional<ForwardingFacts> forwarding;  // Nothing unless apps or local names are in use.

  // It may do so without answering this user, or at all.
  bool AgentRuns() const { return agent || agent.Is(Code::kDenied) || agent.Is(Code::kTimeout); }
};

// `config_file` and `flags` stand for the agent's command line. With neither, a running agent is asked for its
// settings.
Result<Machine> Examine(Client& client, const std::string& config_file, const std::vector<std::string>& flags);

struct Check {
  enum class Result { kOk, kWarning, kFailed, kSkipped };
  Result result = Result::kOk;
  std::string name;
  std::string finding;
  std::string remedy{};
};

// Pure.
std::vector<Check> Diagnose(const Machine& machine);

}  // namespace podloop::ctl
