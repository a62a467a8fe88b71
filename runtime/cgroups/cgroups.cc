#include "runtime/cgroups/cgroups.h"

#include <dirent.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <memory>

#include "base/files.h"
#include "base/text.h"
#include "runtime/cgroups/stat_text.h"

namespace podloop {
namespace {

std::optional<uint64_t> ReadCounter(const std::string& path) {
  const auto text = ReadFile(path);
  return text ? ParseNumber<uint64_t>(Trim(*text)) : std::nullopt;
}

}  // namespace

std::vector<std::string> ChildCgroups(const std::string& folder) {
  std::vector<std::string> children;
  // A folder with two links has no folder in it, which spares most cgroups a listing of their dozens of files.
  if (struct stat there{}; stat(folder.c_str(), &there) != 0 || there.st_nlink == 2) return children;
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(folder.c_str()), closedir);
  while (const dirent* entry = listing ? readdir(listing.get()) : nullptr) {
    const std::string_view name = entry->d_name;
    if (entry->d_type == DT_DIR && name != "." && name != "..") children.push_back(fmt::format("{}/{}", folder, name));
  }
  return children;
}

CgroupTree::CgroupTree(const CgroupSettings& settings, std::string mount)
    : mount_(std::move(mount)),
      root_(settings.root),
      v2_(PathExists(mount_ + "/cgroup.controllers")),
      per_qos_(settings.per_qos),
      driver_(settings.driver) {
  if (v2_) {
    hierarchies_ = {mount_};
  } else if (const auto names = ListFolder(mount_)) {
    for (const std::string& name : *names) {
      // Controllers that share a hierarchy are links to it.
      std::string path = mount_ + "/" + name;
      struct stat entry{};
      if (lstat(path.c_str(), &entry) == 0 && S_ISDIR(entry.st_mode)) hierarchies_.push_back(std::move(path));
    }
  }
}

void CgroupTree::SetDriver(CgroupDriver driver) {
  driver_ = driver;
  knows_driver_ = true;
  has_former_ = PathExists(Folder(WithOtherDriver().Kubepods(), "cpu"));
}

std::optional<CgroupTree> CgroupTree::Former() const {
  if (!has_former_) return std::nullopt;
  return WithOtherDriver();
}

CgroupTree CgroupTree::WithOtherDriver() const {
  CgroupTree other = *this;
  other.driver_ = driver_ == CgroupDriver::kSystemd ? CgroupDriver::kCgroupfs : CgroupDriver::kSystemd;
  other.has_former_ = false;
  return other;
}

std::string CgroupTree::Spell(std::vector<std::string> below_root) const {
  std::vector<std::string> parts;
  for (const std::string_view part : Split(root_, '/')) {
    if (!part.empty()) parts.emplace_back(part);
  }
  parts.insert(parts.end(), below_root.begin(), below_root.end());
  if (driver_ == CgroupDriver::kCgroupfs) return "/" + Join(parts, "/");
  // A slice's name spells its whole ancestry, joined by dashes.
  std::string path;
  std::string slice;
  for (std::string& part : parts) {
    std::ranges::replace(part, '-', '_');
    slice += (slice.empty() ? "" : "-") + part;
    path += "/" + slice + ".slice";
  }
  return path;
}

std::vector<std::string> CgroupTree::PartsOf(Qos qos) {
  if (qos == Qos::kGuaranteed) return {"kubepods"};
  return {"kubepods", qos == Qos::kBurstable ? "burstable" : "besteffort"};
}

std::string CgroupTree::OfQos(Qos qos) const { return Spell(PartsOf(qos)); }

std::string CgroupTree::OfPod(const PodUid& uid, Qos qos) const {
  if (!per_qos_) return {};
  std::vector<std::string> parts = PartsOf(qos);
  parts.push_back("pod" + uid.value);
  return Spell(std::move(parts));
}

bool CgroupTree::HasChildren(const std::string& cgroup) const { return !ChildCgroups(Folder(cgroup, "cpu")).empty(); }

std::string CgroupTree::OfRunningPod(const PodUid& uid, Qos qos) const {
  if (const auto former = Former(); former && per_qos_) {
    if (std::string cgroup = former->OfPod(uid, qos); HasChildren(cgroup)) return cgroup;
  }
  return OfPod(uid, qos);
}

std::optional<PodUid> CgroupTree::PodOf(std::string_view folder_name) const {
  const bool slice = driver_ == CgroupDriver::kSystemd;
  if (slice) {
    if (!folder_name.ends_with(".slice")) return std::nullopt;
    folder_name.remove_suffix(6);
    folder_name.remove_prefix(folder_name.rfind('-') + 1);
  }
  if (!folder_name.starts_with("pod")) return std::nullopt;
  std::string uid(folder_name.substr(3));
  if (slice) std::ranges::replace(uid, '_', '-');
  return PodUid(std::move(uid));
}

std::string CgroupTree::Folder(std::string_view cgroup, std::string_view controller) const {
  return v2_ ? fmt::format("{}{}", mount_, cgroup) : fmt::format("{}/{}{}", mount_, controller, cgroup);
}

Result<CgroupUsage> CgroupTree::MemoryUsage(std::string_view cgroup) const {
  const std::string folder = Folder(cgroup, "memory");
  const auto text = ReadFile(folder + "/memory.stat");
  if (!text) return text.error();
  return MemoryUsageOf(v2_, *text, ReadCounter(folder + (v2_ ? "/memory.current" : "/memory.usage_in_bytes")));
}

Result<CgroupUsage> CgroupTree::Usage(std::string_view cgroup) const {
  auto usage = MemoryUsage(cgroup);
  if (!usage) return usage;
  if (!v2_) {
    usage->cpu_nanoseconds = ReadCounter(Folder(cgroup, "cpuacct") + "/cpuacct.usage").value_or(0);
  } else if (const auto stat = ReadFile(Folder(cgroup, "cpu") + "/cpu.stat")) {
    usage->cpu_nanoseconds = StatValue(*stat, "usage_usec") * 1000;
  }
  usage->processes = ReadCounter(Folder(cgroup, "pids") + "/pids.current").value_or(0);
  return usage;
}

}  // namespace podloop
