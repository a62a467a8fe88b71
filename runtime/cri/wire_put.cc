#include "runtime/cri/wire.h"

namespace podloop::wire {
namespace {

void PutPair(const std::string& key, const std::string& value, Pairs& pairs) {
  Pair& pair = *pairs.Add();
  pair.set_key(key);
  pair.set_value(value);
}

void PutProfile(const SecurityProfile& profile, Profile& message) {
  message.set_type(static_cast<int>(profile.type));
  message.set_localhost(profile.localhost_profile);
}

// For a user namespace or a mount. Users and groups have the same ids.
template <class Message>
void PutIdRange(const cri::IdRange& range, Message& message) {
  for (IdRange* ids : {message.add_uids(), message.add_gids()}) {
    ids->set_first(range.first);
    ids->set_count(range.count);
  }
}

// What sandboxes and containers have in common, under different numbers.
template <class Message>
void PutSharedSecurity(const cri::SecurityContext& security, Message& message) {
  Namespaces& namespaces = *message.mutable_namespaces();
  namespaces.set_network(static_cast<int>(security.namespaces.network));
  namespaces.set_pid(static_cast<int>(security.namespaces.pid));
  namespaces.set_ipc(static_cast<int>(security.namespaces.ipc));
  namespaces.set_target(security.namespaces.target.value);
  if (security.namespaces.user) PutIdRange(*security.namespaces.user, *namespaces.mutable_users());
  message.set_privileged(security.privileged);
  if (security.run_as_user) message.mutable_run_as_user()->set_value(*security.run_as_user);
  if (security.run_as_group) message.mutable_run_as_group()->set_value(*security.run_as_group);
  PutAll(security.supplemental_groups, *message.mutable_supplemental_groups());
  message.set_strict_supplemental_groups(security.strict_supplemental_groups);
  if (security.selinux) {
    SeLinux& selinux = *message.mutable_selinux();
    selinux.set_user(security.selinux->user);
    selinux.set_role(security.selinux->role);
    selinux.set_type(security.selinux->type);
    selinux.set_level(security.selinux->level);
  }
  if (security.seccomp) PutProfile(*security.seccomp, *message.mutable_seccomp());
}

void PutContainerSecurity(const cri::SecurityContext& security, ContainerConfig::Security& message) {
  PutSharedSecurity(security, message);
  if (security.apparmor) PutProfile(*security.apparmor, *message.mutable_apparmor());
  message.set_run_as_username(security.run_as_username);
  if (!security.add_capabilities.empty() || !security.drop_capabilities.empty()) {
    PutAll(security.add_capabilities, *message.mutable_capabilities()->mutable_added());
    PutAll(security.drop_capabilities, *message.mutable_capabilities()->mutable_dropped());
  }
  message.set_read_only_root(security.read_only_root);
  message.set_no_new_privileges(security.no_new_privileges);
  PutAll(security.masked_paths, *message.mutable_masked_paths());
  PutAll(security.read_only_paths, *message.mutable_read_only_paths());
}

}  // namespace

bool IsImageOperation(Operation operation) { return Name(operation).find("Image") != std::string_view::npos; }

std::string_view PathOf(Operation operation) {
  static const auto paths = [] {
    std::array<std::string, kOperations.size()> all;
    for (size_t i = 0; i < all.size(); ++i) {
      all[i] =
          IsImageOperation(static_cast<Operation>(i)) ? "/runtime.v1.ImageService/" : "/runtime.v1.RuntimeService/";
      all[i] += kOperations[i].method;
    }
    return all;
  }();
  return paths[static_cast<size_t>(operation)];
}

void Put(const StringMap& map, Pairs& pairs) {
  for (const auto& [key, value] : map) PutPair(key, value, pairs);
}

void Put(const cri::SandboxMetadata& metadata, SandboxMetadata& message) {
  message.set_name(metadata.name);
  message.set_ns(metadata.ns);
  message.set_uid(metadata.uid.value);
  message.set_attempt(metadata.attempt);
}

void Put(const cri::LinuxResources& resources, Resources& message) {
  message.set_cpu_period(resources.cpu_period);
  message.set_cpu_quota(resources.cpu_quota);
  message.set_cpu_shares(resources.cpu_shares);
  message.set_memory_limit(resources.memory_limit);
  message.set_memory_swap_limit(resources.memory_swap_limit);
  message.set_oom_score_adj(resources.oom_score_adj);
  message.set_cpus(resources.cpus);
  message.set_memory_nodes(resources.memory_nodes);
  for (const auto& [page_size, limit] : resources.hugepage_limits) {
    Resources::HugePages& pages = *message.add_hugepages();
    pages.set_page_size(page_size);
    pages.set_limit(limit);
  }
  Put(resources.unified, *message.mutable_unified());
}

void Put(const cri::Mount& mount, Mount& message) {
  message.set_container_path(mount.container_path);
  message.set_host_path(mount.host_path);
  message.set_read_only(mount.read_only);
  message.set_recursive_read_only(mount.recursive_read_only);
  message.set_selinux_relabel(mount.selinux_relabel);
  message.set_propagation(static_cast<int>(mount.propagation));
  if (mount.id_mapping) PutIdRange(*mount.id_mapping, message);
  if (mount.image_id.empty()) return;
  message.mutable_image()->set_image(mount.image_id);
  message.mutable_image()->set_user_image(mount.user_image);
  message.set_image_sub_path(mount.image_sub_path);
}

void Put(const cri::SandboxConfig& config, SandboxConfig& message) {
  Put(config.metadata, *message.mutable_metadata());
  message.set_hostname(config.hostname);
  message.set_log_directory(config.log_directory);
  SandboxConfig::Dns& dns = *message.mutable_dns();
  PutAll(config.dns.servers, *dns.mutable_servers());
  PutAll(config.dns.searches, *dns.mutable_searches());
  PutAll(config.dns.options, *dns.mutable_options());
  for (const ContainerPort& port : config.ports) {
    SandboxConfig::Port& mapping = *message.add_ports();
    mapping.set_protocol(static_cast<int>(port.protocol));
    mapping.set_container_port(port.container_port);
    mapping.set_host_port(port.host_port);
    mapping.set_host_ip(port.host_ip);
  }
  Put(config.labels, *message.mutable_labels());
  Put(config.annotations, *message.mutable_annotations());
  SandboxConfig::Platform& platform = *message.mutable_platform();
  platform.set_cgroup_parent(config.cgroup_parent);
  PutSharedSecurity(config.security, *platform.mutable_security());
  Put(config.sysctls, *platform.mutable_sysctls());
  Put(config.overhead, *platform.mutable_overhead());
  Put(config.resources, *platform.mutable_resources());
}

void Put(const cri::ContainerConfig& config, ContainerConfig& message) {
  message.mutable_metadata()->set_name(config.name);
  message.mutable_metadata()->set_attempt(config.attempt);
  message.mutable_image()->set_image(config.image_ref);
  message.mutable_image()->set_user_image(config.user_image);
  PutAll(config.command, *message.mutable_command());
  PutAll(config.args, *message.mutable_args());
  message.set_working_dir(config.working_dir);
  for (const auto& [name, value] : config.env) PutPair(name, value, *message.mutable_env());
  for (const cri::Mount& mount : config.mounts) Put(mount, *message.add_mounts());
  for (const cri::Device& device : config.devices) {
    ContainerConfig::Device& added = *message.add_devices();
    added.set_container_path(device.container_path);
    added.set_host_path(device.host_path);
    added.set_permissions(device.permissions);
  }
  for (const std::string& name : config.cdi_devices) message.add_cdi_devices()->set_name(name);
  Put(config.labels, *message.mutable_labels());
  Put(config.annotations, *message.mutable_annotations());
  message.set_log_path(config.log_path);
  message.set_keep_stdin_open(config.keep_stdin_open);
  message.set_stdin_once(config.stdin_once);
  message.set_tty(config.tty);
  message.set_stop_signal(config.stop_signal);
  Put(config.resources, *message.mutable_platform()->mutable_resources());
  PutContainerSecurity(config.security, *message.mutable_platform()->mutable_security());
}

}  // namespace podloop::wire
