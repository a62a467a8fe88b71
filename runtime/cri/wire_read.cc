#include "base/text.h"
#include "runtime/cri/wire.h"

namespace podloop::wire {
namespace {

WallTime TimeOf(int64_t nanoseconds) { return WallTime(Duration(std::max<int64_t>(nanoseconds, 0))); }

InstanceState StateOf(int number) {
  const bool known = number >= 0 && number <= static_cast<int>(InstanceState::kExited);
  return known ? static_cast<InstanceState>(number) : InstanceState::kUnknown;
}

uint64_t Unsigned(const Number& number) { return static_cast<uint64_t>(number.value()); }

}  // namespace

std::string ValueOf(const Pairs& pairs, std::string_view key) {
  for (const Pair& pair : pairs) {
    if (pair.key() == key) return pair.value();
  }
  return "";
}

// The text is some 10 KiB of OCI spec, in which "pid" also names namespaces. A tree of it would cost far more.
int PidIn(std::string_view json) {
  int depth = 0;
  for (size_t at = 0; at < json.size(); ++at) {
    if (json[at] == '{' || json[at] == '[') ++depth;
    if (json[at] == '}' || json[at] == ']') --depth;
    if (json[at] != '"') continue;
    const size_t begin = at + 1;
    for (at = begin; at < json.size() && json[at] != '"'; ++at) {
      if (json[at] == '\\') ++at;
    }
    if (depth != 1 || at >= json.size() || json.substr(begin, at - begin) != "pid") continue;
    const std::string_view rest = Trim(json.substr(at + 1));
    if (rest.starts_with(':')) return ParseNumber<int>(Trim(rest.substr(1, rest.find_first_of(",}") - 1))).value_or(0);
  }
  return 0;
}

StringMap Read(const Pairs& pairs) {
  StringMap map;
  for (const Pair& pair : pairs) map[pair.key()] = pair.value();
  return map;
}

cri::SandboxMetadata Read(const SandboxMetadata& message) {
  return {message.name(), message.ns(), PodUid(message.uid()), static_cast<int>(message.attempt())};
}

cri::Mount Read(const Mount& message) {
  return {.container_path = message.container_path(),
          .host_path = message.host_path(),
          .read_only = message.read_only(),
          .recursive_read_only = message.recursive_read_only(),
          .selinux_relabel = message.selinux_relabel(),
          .propagation = static_cast<Propagation>(message.propagation()),
          .image_id = message.image().image()};
}

cri::Version Read(const VersionReply& message) {
  return {ValidUtf8(message.runtime_name()), ValidUtf8(message.runtime_version())};
}

cri::RuntimeStatus Read(const RuntimeStatusReply& message) {
  cri::RuntimeStatus status{.runtime_problem = "it reports no RuntimeReady condition",
                            .network_problem = "it reports no NetworkReady condition",
                            .supplemental_groups_policy = message.features().supplemental_groups_policy(),
                            .info = Read(message.info())};
  for (const RuntimeStatusReply::Condition& condition : message.conditions().items()) {
    const std::string problem = condition.holds() ? "" : ValidUtf8(condition.reason() + ": " + condition.message());
    if (condition.type() == "RuntimeReady") {
      status.runtime_ready = condition.holds();
      status.runtime_problem = problem;
    } else if (condition.type() == "NetworkReady") {
      status.network_ready = condition.holds();
      status.network_problem = problem;
    }
  }
  for (const RuntimeStatusReply::Handler& handler : message.handlers()) {
    status.handlers.push_back(
        {handler.name(), handler.features().recursive_read_only(), handler.features().user_namespaces()});
  }
  return status;
}

cri::SandboxStatus Read(const SandboxStatusReply& message) {
  const SandboxStatus& sandbox = message.status();
  const int network_mode = sandbox.platform().isolation().namespaces().network();
  cri::SandboxStatus status{.id = SandboxId(sandbox.id()),
                            .metadata = Read(sandbox.metadata()),
                            .ready = !sandbox.not_ready(),
                            .host_network = network_mode == static_cast<int>(cri::NamespaceMode::kNode),
                            .labels = Read(sandbox.labels()),
                            .annotations = Read(sandbox.annotations()),
                            .info = ValueOf(message.info(), "info")};
  status.pid = PidIn(status.info);
  if (!sandbox.network().ip().empty()) status.ips.push_back(sandbox.network().ip());
  for (const Text& ip : sandbox.network().more_ips()) status.ips.push_back(ip.value());
  return status;
}

cri::SandboxEntry Read(const SandboxEntry& message) {
  return {SandboxId(message.id()), Read(message.metadata()), !message.not_ready(),
          ValueOf(message.annotations(), cri::kSourceAnnotation)};
}

cri::ContainerStatus Read(const ContainerStatusReply& message) {
  const ContainerStatus& container = message.status();
  cri::ContainerStatus status{.id = ContainerId(container.id()),
                              .name = container.metadata().name(),
                              .attempt = static_cast<int>(container.metadata().attempt()),
                              .state = StateOf(container.state()),
                              .started_at = TimeOf(container.started_at()),
                              .finished_at = TimeOf(container.finished_at()),
                              .exit_code = container.exit_code(),
                              .reason = ValidUtf8(container.reason()),
                              .message = ValidUtf8(container.message()),
                              .image = container.image().image(),
                              .image_ref = container.image_ref(),
                              .image_id = container.image_id(),
                              .labels = Read(container.labels()),
                              .annotations = Read(container.annotations()),
                              .log_path = container.log_path(),
                              .info = ValueOf(message.info(), "info")};
  status.pid = PidIn(status.info);
  for (const Mount& mount : container.mounts()) status.mounts.push_back(Read(mount));
  if (container.user().has_identity()) {
    const ContainerStatus::Identity& user = container.user().identity();
    status.user = ContainerUser{user.uid(), user.gid(), AllOf(user.supplemental_groups())};
  }
  return status;
}

cri::ContainerEntry Read(const ContainerEntry& message) {
  return {.id = ContainerId(message.id()),
          .sandbox = SandboxId(message.sandbox()),
          .pod = PodUid(ValueOf(message.labels(), cri::kPodUidLabel)),
          .name = message.metadata().name(),
          .attempt = static_cast<int>(message.metadata().attempt()),
          .state = StateOf(message.state()),
          // CRI-O's image_ref is a digest, which an image loses when its tag moves.
          .image_ref = message.image_id().empty() ? message.image_ref() : message.image_id()};
}

cri::ExecOutput Read(const ExecSyncReply& message) { return {message.exit_code(), message.out(), message.err()}; }

cri::ContainerStats Read(const ContainerStats& message) {
  return {.id = ContainerId(message.attributes().id()),
          .pod = PodUid(ValueOf(message.attributes().labels(), cri::kPodUidLabel)),
          .name = message.attributes().metadata().name(),
          .at = TimeOf(message.cpu().at()),
          .cpu_nanoseconds = Unsigned(message.cpu().nanoseconds()),
          .working_set_bytes = Unsigned(message.memory().working_set_bytes()),
          .usage_bytes = Unsigned(message.memory().usage_bytes()),
          .rss_bytes = Unsigned(message.memory().rss_bytes()),
          .writable_layer_bytes = Unsigned(message.writable_layer().used_bytes()),
          .writable_layer_inodes = Unsigned(message.writable_layer().used_inodes())};
}

cri::Image Read(const Image& message) {
  return {.id = message.id(),
          .tags = AllOf(message.tags()),
          .digests = AllOf(message.digests()),
          .size_bytes = message.size_bytes(),
          .uid = message.has_uid() ? std::optional(message.uid().value()) : std::nullopt,
          .username = message.username(),
          .pinned = message.pinned()};
}

cri::ImageFilesystem Read(const FilesystemsReply& message) {
  return {message.images(0).mountpoint().value(), Unsigned(message.images(0).used_bytes()),
          message.containers().empty() ? "" : message.containers(0).mountpoint().value()};
}

}  // namespace podloop::wire
