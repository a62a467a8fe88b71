#include "agent/node/machine.h"

#include <fmt/core.h>
#include <sys/statvfs.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>

#include "base/files.h"
#include "base/proc.h"
#include "base/text.h"

namespace podloop {
namespace {

std::string GoArchitecture(std::string_view machine) {
  if (machine == "x86_64") return "amd64";
  if (machine == "aarch64") return "arm64";
  if (machine == "loongarch64") return "loong64";
  if (machine.starts_with("arm")) return "arm";
  if (machine.starts_with('i') && machine.ends_with("86")) return "386";
  return std::string(machine);
}

std::string OsImage(const std::string& root) {
  std::string release = ReadTrimmed(root + "/etc/os-release");
  if (release.empty()) release = ReadTrimmed(root + "/usr/lib/os-release");
  std::string_view name = ValueAfter(release, "PRETTY_NAME=");
  if (name.size() >= 2 && (name.front() == '"' || name.front() == '\'')) name = name.substr(1, name.size() - 2);
  return name.empty() ? "Linux" : std::string(name);
}

int64_t MeminfoBytes(const std::string& root, std::string_view key) {
  const std::string meminfo = ReadTrimmed(root + "/proc/meminfo");
  return LeadingNumber(ValueAfter(meminfo, key)) * 1024;
}

Quantity Bytes(int64_t bytes) { return Quantity::Of(bytes, Quantity::Format::kBinary); }

// Returns the memory that they take up.
int64_t AddHugePages(const std::string& root, ResourceList& capacity) {
  const std::string folder = root + "/sys/kernel/mm/hugepages/";
  const auto names = ListFolder(folder);
  if (!names) return 0;
  int64_t total = 0;
  for (const std::string& name : *names) {
    const int64_t page = LeadingNumber(ValueAfter(name, "hugepages-")) * 1024;
    const int64_t bytes = page * LeadingNumber(ReadTrimmed(folder + name + "/nr_hugepages"));
    capacity["hugepages-" + Bytes(page).String()] = Bytes(bytes);
    total += bytes;
  }
  return total;
}

Result<ResourceList> Allocatable(const ResourceList& capacity, const Settings& settings, int64_t huge_page_bytes) {
  ResourceList allocatable = capacity;
  for (auto& [name, amount] : allocatable) {
    const Quantity reserved = AmountOf(settings.node.reserved, name);
    if (reserved > amount) {
      return Error{fmt::format("kubeReserved and systemReserved take {} of {}, but the machine has {}",
                               reserved.String(), name, amount.String()),
                   Code::kInvalid};
    }
    const int64_t whole = amount.Value();
    amount -= reserved;
    const std::string_view signal = name == "memory"              ? "memory.available"
                                    : name == "ephemeral-storage" ? "nodefs.available"
                                                                  : "";
    if (const auto hard = settings.eviction.hard.find(signal); hard != settings.eviction.hard.end()) {
      amount -= Bytes(hard->second.Of(whole));
    }
    if (name == "memory") amount -= Bytes(huge_page_bytes);
    amount = std::max(amount, Quantity());
  }
  return allocatable;
}

}  // namespace

std::string HostName() {
  utsname kernel{};
  uname(&kernel);
  return kernel.nodename;
}

MachineInfo ReadMachineInfo(const std::string& root) {
  utsname kernel{};
  uname(&kernel);
  return {.machine_id = ReadTrimmed(root + "/etc/machine-id"),
          .system_uuid = ReadTrimmed(root + "/sys/class/dmi/id/product_uuid"),
          .kernel_version = kernel.release,
          .os_image = OsImage(root),
          .architecture = GoArchitecture(kernel.machine),
          .swap_bytes = MeminfoBytes(root, "SwapTotal:")};
}

Result<NodeFacts> ReadNodeFacts(const Settings& settings, const std::string& root) {
  NodeFacts node{.name = settings.node.name, .boot_id = ReadTrimmed(root + "/proc/sys/kernel/random/boot_id")};
  const int64_t cores = sysconf(_SC_NPROCESSORS_ONLN);
  const int64_t memory = MeminfoBytes(root, "MemTotal:");
  if (cores <= 0 || memory == 0) return Error{"cannot read the machine's size: are /proc and /sys mounted?"};
  int64_t pods = settings.node.max_pods;
  if (settings.node.pods_per_core > 0) pods = std::min(pods, settings.node.pods_per_core * cores);
  node.capacity = {{"cpu", Quantity::Of(cores)}, {"memory", Bytes(memory)}, {"pods", Quantity::Of(pods)}};
  struct statvfs disk{};
  if (settings.eviction.storage_isolation && statvfs(NearestExisting(settings.paths.root_dir).c_str(), &disk) == 0) {
    node.capacity["ephemeral-storage"] = Bytes(static_cast<int64_t>(disk.f_blocks * disk.f_frsize));
  }
  const int64_t huge_page_bytes = AddHugePages(root, node.capacity);
  auto allocatable = Allocatable(node.capacity, settings, huge_page_bytes);
  if (!allocatable) return allocatable.error();
  node.allocatable = std::move(*allocatable);

  const std::string architecture = ReadMachineInfo(root).architecture;
  node.labels = settings.node.labels;
  node.labels.insert({{"kubernetes.io/hostname", node.name},
                      {"kubernetes.io/os", "linux"},
                      {"kubernetes.io/arch", architecture},
                      {"beta.kubernetes.io/os", "linux"},
                      {"beta.kubernetes.io/arch", architecture}});
  node.apparmor_enabled = PathExists(root + "/sys/kernel/security/apparmor") &&
                          ReadTrimmed(root + "/sys/module/apparmor/parameters/enabled") == "Y";
  return node;
}

}  // namespace podloop
