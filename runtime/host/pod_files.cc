#include "runtime/host/pod_files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "base/files.h"
#include "base/text.h"
#include "runtime/logs/log_files.h"
#include "runtime/logs/log_reader.h"
#include "runtime/spec/hosts_file.h"
#include "runtime/spec/pod_paths.h"
#include "runtime/volumes/container_mounts.h"
#include "runtime/volumes/tear_down.h"
#include "runtime/volumes/tree.h"

namespace podloop {
namespace {

constexpr size_t kLargestHostsFile = 10 << 20;

Status WriteHostsFile(const Pod& pod, const std::vector<std::string>& pod_ips,
                      const std::vector<HostAlias>& local_names, const HostFacts& host) {
  const auto nodes_file = pod.spec.host_network ? ReadFile("/etc/hosts", kLargestHostsFile) : std::string();
  if (!nodes_file && !nodes_file.Is(Code::kNotFound)) return nodes_file.error();
  std::string text = HostsText(pod, pod_ips, host.defaults.cluster_domain, nodes_file ? *nodes_file : "");
  const std::string path = HostsFile(host.paths, pod.uid);
  // The pod's other containers may be reading it, so its lines keep their places.
  const auto old = local_names.empty() ? std::string() : ReadFile(path, kLargestHostsFile);
  if (old) text += LocalNamesBlock(*old);
  return WriteFile(path, WithLocalNames(std::move(text), local_names), 0644);
}

Status AddTerminationFile(const Pod& pod, const Container& container, const PathSettings& paths,
                          cri::ContainerConfig& config) {
  if (container.termination_message_path.empty()) return {};
  // Named by the attempt, so that tries which never become a container leave no pile of files.
  const std::string path = fmt::format("{}/{:08x}", TerminationFolder(paths, pod.uid, container.name), config.attempt);
  config.mounts.push_back(
      {.container_path = container.termination_message_path, .host_path = path, .selinux_relabel = true});
  const Status made = MakeFolders(ParentOf(path), 0750);
  return made ? WriteFile(path, "", 0666) : made;
}

std::string FileTail(const std::string& path, off_t bytes) {
  const auto file = OpenFile(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  struct stat there{};
  if (!file || fstat(file->get(), &there) != 0 || !S_ISREG(there.st_mode)) return {};
  std::string text(std::min(there.st_size, bytes), '\0');
  text.resize(std::max<ssize_t>(pread(file->get(), text.data(), text.size(), there.st_size - std::ssize(text)), 0));
  return text;
}

// A missing folder has no entries.
Result<std::vector<std::string>> NamesIn(const std::string& folder) {
  auto names = ListFolder(folder);
  return names.Is(Code::kNotFound) ? std::vector<std::string>() : names;
}

bool HoldsLogs(const std::string& log_folder) {
  const auto containers = ListFolder(log_folder);
  return !containers || std::ranges::any_of(*containers, [&](const std::string& container) {
    return FirstUnloggedAttempt(log_folder + "/" + container) > 0;
  });
}

bool LeadsTo(const std::string& link, const std::string& file) {
  std::error_code ignored;
  return std::filesystem::read_symlink(link, ignored) == file;
}

// `parts` is a log folder's name: namespace, name and uid.
void RemoveLogLinks(const std::string& log_folder, const std::vector<std::string_view>& parts,
                    const PathSettings& paths) {
  const auto names = ListFolder(paths.container_logs_dir);
  if (!names) return;
  // The pod's name may have been cut in either.
  const std::string_view prefix = parts[1].substr(0, 32);
  for (const std::string& name : *names) {
    if (!name.starts_with(prefix)) continue;
    const std::string link = fmt::format("{}/{}", paths.container_logs_dir, name);
    std::error_code ignored;
    if (std::filesystem::read_symlink(link, ignored).native().starts_with(log_folder + "/")) unlink(link.c_str());
  }
}

}  // namespace

bool IsUsableUid(const PodUid& uid) {
  return !uid.empty() && !uid.value.starts_with('.') &&
         uid.value.find_first_of(std::string_view("/\0", 2)) == std::string::npos;
}

Status MakePodFolders(const Pod& pod, const PathSettings& paths) {
  // The kubelet takes a pod folder without volumes/ for a damaged one.
  const Status made = MakeFolders(PodFolder(paths, pod.uid) + "/volumes", 0750);
  return made ? MakeFolders(PodLogFolder(paths, pod), 0755) : made;
}

Result<InstanceFiles> MakeInstanceFiles(const Pod& pod, const Container& container, ContainerPlan plan,
                                        const std::vector<std::string>& pod_ips,
                                        const std::vector<HostAlias>& local_names, const HostFacts& host) {
  auto warnings = PrepareMounts(pod, container, host.paths, plan);
  if (!warnings) return warnings.error();
  const std::string log_folder = PodLogFolder(host.paths, pod) + "/" + container.name;
  SetAttempt(plan.config, std::max(plan.config.attempt, FirstUnloggedAttempt(log_folder)));
  Status status = MakeFolders(log_folder, 0755);
  if (status) status = AddTerminationFile(pod, container, host.paths, plan.config);
  if (status && plan.hosts_file) status = WriteHostsFile(pod, pod_ips, local_names, host);
  if (!status) return status.error();
  return InstanceFiles{std::move(plan.config), std::move(*warnings)};
}

Status UpdateLocalNames(const PodUid& uid, const std::vector<HostAlias>& names, const PathSettings& paths) {
  const std::string path = HostsFile(paths, uid);
  const auto old = ReadFile(path, kLargestHostsFile);
  if (!old) return old.Is(Code::kNotFound) ? Status() : old.error();
  const std::string text = WithLocalNames(*old, names);
  return text == *old ? Status() : WriteFile(path, text, 0644);
}

Status UpdateHostsFile(const Pod& pod, const std::vector<HostAlias>& local_names, const HostFacts& host) {
  return PathExists(HostsFile(host.paths, pod.uid)) ? WriteHostsFile(pod, {}, local_names, host) : Status();
}

Status LinkInstanceLog(const Pod& pod, const Instance& instance, const PathSettings& paths) {
  const std::string file = LogFile(paths, pod, instance.name, instance.attempt);
  if (!PathExists(file) || LeadsTo(KubeletsLogLink(paths, pod, instance.name, instance.id), file)) return {};
  const std::string link = LogLink(paths, pod, instance.name, instance.id);
  const auto make_link = [&] { return symlink(file.c_str(), link.c_str()) == 0 || errno == EEXIST; };
  if (make_link()) return {};
  if (auto made = MakeFolders(paths.container_logs_dir, 0755); !made) return made;
  return make_link() ? Status() : SystemError("link " + link, errno);
}

std::string ReadTerminationMessage(const Pod& pod, const Instance& instance, const PathSettings& paths) {
  std::string message = FileTail(instance.termination_file, 4096);
  const Container* container = pod.FindContainer(instance.name);
  const bool from_log =
      message.empty() && container != nullptr && container->fallback_to_logs && instance.exit_code != 0;
  return from_log ? LastLogLines(LogFile(paths, pod, instance.name, instance.attempt), 80, 2048) : message;
}

void RemoveFilesOfInstance(const Pod& pod, const Instance& instance, const PathSettings& paths) {
  unlink(LogLink(paths, pod, instance.name, instance.id).c_str());
  const std::string file = LogFile(paths, pod, instance.name, instance.attempt);
  if (const std::string link = KubeletsLogLink(paths, pod, instance.name, instance.id); LeadsTo(link, file))
    unlink(link.c_str());
  RemoveLogs(file);
  // A container may have mounted a file of the machine's at its terminationMessagePath.
  if (ParentOf(instance.termination_file) == TerminationFolder(paths, pod.uid, instance.name)) {
    unlink(instance.termination_file.c_str());
  }
}

Status RemovePodFiles(const PodUid& uid, const std::string& log_folder, const PathSettings& paths) {
  Status status = RemovePodFolder(uid, paths);
  const auto names = log_folder.empty()
                         ? NamesIn(paths.pod_logs_dir)
                         : Result<std::vector<std::string>>(std::vector{log_folder.substr(log_folder.rfind('/') + 1)});
  if (!names) return names.error();
  for (const std::string& name : *names) {
    const std::vector<std::string_view> parts =
        name.ends_with(uid.value) ? Split(name, '_') : std::vector<std::string_view>();
    if (parts.size() != 3 || parts[2] != uid.value) continue;
    const std::string folder = fmt::format("{}/{}", paths.pod_logs_dir, name);
    // A link goes with its instance's log, so as a rule none is left to search for.
    if (log_folder.empty() || HoldsLogs(folder)) RemoveLogLinks(folder, parts, paths);
    if (auto removed = RemoveTree(folder); !removed) status = removed;
  }
  return status;
}

Result<std::vector<PodUid>> PodsWithFiles(const PathSettings& paths) {
  const auto folders = NamesIn(PodsFolder(paths));
  if (!folders) return folders.error();
  const auto log_folders = NamesIn(paths.pod_logs_dir);
  if (!log_folders) return log_folders.error();
  std::vector<PodUid> pods;
  for (const std::string& name : *folders) {
    if (name != "lost+found") pods.emplace_back(name);
  }
  for (const std::string& name : *log_folders) {
    if (const auto parts = Split(name, '_'); parts.size() == 3) pods.emplace_back(std::string(parts[2]));
  }
  return pods;
}

}  // namespace podloop
