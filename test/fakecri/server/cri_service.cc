#include "test/fakecri/server/cri_service.h"

#include "runtime/cri/methods.h"
#include "test/fakecri/fake_types.h"

namespace podloop {
namespace {

// From requests

template <class Request>
PodUid PodIn(const Request& request) {
  return PodUid(wire::ValueOf(request.filter().labels(), cri::kPodUidLabel));
}

cri::SandboxConfig ConfigOf(const wire::SandboxConfig& message) {
  cri::SandboxConfig config{.metadata = wire::Read(message.metadata()),
                            .log_directory = message.log_directory(),
                            .labels = wire::Read(message.labels()),
                            .annotations = wire::Read(message.annotations())};
  config.security.namespaces.network =
      static_cast<cri::NamespaceMode>(message.platform().security().namespaces().network());
  return config;
}

cri::ContainerConfig ConfigOf(const wire::ContainerConfig& message) {
  cri::ContainerConfig config{.name = message.metadata().name(),
                              .attempt = static_cast<int>(message.metadata().attempt()),
                              .image_ref = message.image().image(),
                              .command = wire::AllOf(message.command()),
                              .args = wire::AllOf(message.args()),
                              .labels = wire::Read(message.labels()),
                              .annotations = wire::Read(message.annotations()),
                              .log_path = message.log_path()};
  for (const wire::Mount& mount : message.mounts()) config.mounts.push_back(wire::Read(mount));
  return config;
}

cri::LinuxResources LimitsOf(const wire::Resources& message) {
  return {.cpu_period = message.cpu_period(),
          .cpu_quota = message.cpu_quota(),
          .cpu_shares = message.cpu_shares(),
          .memory_limit = message.memory_limit(),
          .cpus = message.cpus(),
          .memory_nodes = message.memory_nodes()};
}

// To replies

int64_t NanosecondsOf(WallTime time) { return Duration(time.time_since_epoch()).count(); }

void PutPodLabel(const PodUid& pod, wire::Pairs& labels) {
  wire::Put({{std::string(cri::kPodUidLabel), pod.value}}, labels);
}

void PutMetadata(const std::string& name, int attempt, wire::ContainerMetadata& message) {
  message.set_name(name);
  message.set_attempt(attempt);
}

wire::Text Encode(const std::string& text) {
  wire::Text reply;
  reply.set_value(text);
  return reply;
}

template <class Tag>
wire::Text Encode(const Id<Tag>& id) {
  return Encode(id.value);
}

wire::VersionReply Encode(const cri::Version& version) {
  wire::VersionReply reply;
  reply.set_runtime_name(version.runtime_name);
  reply.set_runtime_version(version.runtime_version);
  reply.set_api_version("v1");
  return reply;
}

wire::RuntimeStatusReply Encode(const cri::RuntimeStatus& status) {
  wire::RuntimeStatusReply reply;
  const auto add = [&](const char* type, bool holds, const std::string& problem) {
    wire::RuntimeStatusReply::Condition& condition = *reply.mutable_conditions()->add_items();
    condition.set_type(type);
    condition.set_holds(holds);
    if (const size_t colon = problem.find(": "); colon != std::string::npos) {
      condition.set_reason(problem.substr(0, colon));
      condition.set_message(problem.substr(colon + 2));
    }
  };
  add("RuntimeReady", status.runtime_ready, status.runtime_problem);
  add("NetworkReady", status.network_ready, status.network_problem);
  wire::Put(status.info, *reply.mutable_info());
  return reply;
}

wire::RuntimeConfigReply Encode(CgroupDriver driver) {
  wire::RuntimeConfigReply reply;
  reply.mutable_cgroup_driver()->set_value(driver == CgroupDriver::kSystemd ? 0 : 1);
  return reply;
}

wire::SandboxStatusReply Encode(const cri::SandboxStatus& status) {
  wire::SandboxStatusReply reply;
  wire::SandboxStatus& sandbox = *reply.mutable_status();
  sandbox.set_id(status.id.value);
  wire::Put(status.metadata, *sandbox.mutable_metadata());
  sandbox.set_not_ready(!status.ready);
  if (!status.ips.empty()) sandbox.mutable_network()->set_ip(status.ips.front());
  sandbox.mutable_platform()->mutable_isolation()->mutable_namespaces()->set_network(
      static_cast<int>(status.host_network ? cri::NamespaceMode::kNode : cri::NamespaceMode::kPod));
  wire::Put(status.labels, *sandbox.mutable_labels());
  wire::Put(status.annotations, *sandbox.mutable_annotations());
  if (!status.info.empty()) wire::Put({{"info", status.info}}, *reply.mutable_info());
  return reply;
}

wire::SandboxEntry Encode(const cri::SandboxEntry& sandbox) {
  wire::SandboxEntry item;
  item.set_id(sandbox.id.value);
  wire::Put(sandbox.metadata, *item.mutable_metadata());
  item.set_not_ready(!sandbox.ready);
  wire::Put({{std::string(cri::kSourceAnnotation), sandbox.source}}, *item.mutable_annotations());
  return item;
}

wire::ContainerStatusReply Encode(const cri::ContainerStatus& status) {
  wire::ContainerStatusReply reply;
  wire::ContainerStatus& container = *reply.mutable_status();
  container.set_id(status.id.value);
  PutMetadata(status.name, status.attempt, *container.mutable_metadata());
  container.set_state(static_cast<int>(status.state));
  container.set_started_at(NanosecondsOf(status.started_at));
  container.set_finished_at(NanosecondsOf(status.finished_at));
  container.set_exit_code(status.exit_code);
  container.mutable_image()->set_image(status.image);
  container.set_image_ref(status.image_ref);
  container.set_image_id(status.image_id);
  container.set_reason(status.reason);
  container.set_message(status.message);
  wire::Put(status.labels, *container.mutable_labels());
  wire::Put(status.annotations, *container.mutable_annotations());
  for (const cri::Mount& mount : status.mounts) wire::Put(mount, *container.add_mounts());
  container.set_log_path(status.log_path);
  if (!status.info.empty()) wire::Put({{"info", status.info}}, *reply.mutable_info());
  return reply;
}

wire::ContainerEntry Encode(const cri::ContainerEntry& container) {
  wire::ContainerEntry item;
  item.set_id(container.id.value);
  item.set_sandbox(container.sandbox.value);
  PutMetadata(container.name, container.attempt, *item.mutable_metadata());
  item.set_image_ref(container.image_ref);
  item.set_state(static_cast<int>(container.state));
  PutPodLabel(container.pod, *item.mutable_labels());
  return item;
}

// CRI-O lists a container with a digest, and its image's id in a field of its own. Other runtimes give no digest.
struct ListedContainer {
  cri::ContainerEntry container;
  std::string digest;
};

wire::ContainerEntry Encode(const ListedContainer& entry) {
  wire::ContainerEntry item = Encode(entry.container);
  if (entry.digest.empty()) return item;
  item.set_image_id(entry.container.image_ref);
  item.set_image_ref(entry.digest);
  return item;
}

wire::ExecSyncReply Encode(const cri::ExecOutput& output) {
  wire::ExecSyncReply reply;
  reply.set_out(output.out);
  reply.set_err(output.err);
  reply.set_exit_code(output.exit_code);
  return reply;
}

wire::ContainerStats Encode(const cri::ContainerStats& stats) {
  wire::ContainerStats item;
  item.mutable_attributes()->set_id(stats.id.value);
  item.mutable_attributes()->mutable_metadata()->set_name(stats.name);
  PutPodLabel(stats.pod, *item.mutable_attributes()->mutable_labels());
  item.mutable_cpu()->set_at(NanosecondsOf(stats.at));
  item.mutable_cpu()->mutable_nanoseconds()->set_value(static_cast<int64_t>(stats.cpu_nanoseconds));
  item.mutable_memory()->mutable_working_set_bytes()->set_value(static_cast<int64_t>(stats.working_set_bytes));
  item.mutable_memory()->mutable_usage_bytes()->set_value(static_cast<int64_t>(stats.usage_bytes));
  item.mutable_memory()->mutable_rss_bytes()->set_value(static_cast<int64_t>(stats.rss_bytes));
  return item;
}

wire::Image Encode(const cri::Image& image) {
  wire::Image item;
  item.set_id(image.id);
  wire::PutAll(image.tags, *item.mutable_tags());
  wire::PutAll(image.digests, *item.mutable_digests());
  item.set_size_bytes(image.size_bytes);
  if (image.uid) item.mutable_uid()->set_value(*image.uid);
  item.set_username(image.username);
  item.set_pinned(image.pinned);
  return item;
}

wire::FilesystemsReply Encode(const cri::ImageFilesystem& filesystem) {
  wire::FilesystemsReply reply;
  wire::FilesystemUsage& item = *reply.add_images();
  item.mutable_mountpoint()->set_value(filesystem.mountpoint);
  item.mutable_used_bytes()->set_value(static_cast<int64_t>(filesystem.used_bytes));
  return reply;
}

template <class Item>
wire::ListReply Encode(const std::vector<Item>& list) {
  wire::ListReply reply;
  for (const Item& item : list) reply.add_items(Encode(item).SerializeAsString());
  return reply;
}

// Calls

// containerd gives a name conflict no code of its own.
Error AsContainerdReports(Error error) {
  if (error.code == Code::kAlreadyExists) error.code = Code::kFailed;
  return error;
}

template <class Reply, class T>
Task<rpc::Answer<Reply>> Respond(Task<Result<T>> call) {
  const Result<T> result = co_await call;
  if (!result) co_return AsContainerdReports(result.error());
  if constexpr (std::is_void_v<T>) {
    co_return Reply();
  } else {
    co_return Encode(*result);
  }
}

// `call` turns a request into a task of the runtime.
template <class Request, class Reply, class Call>
void Offer(rpc::Service& service, wire::Method<Request, Reply> method, Call call) {
  service.Add(method.Unary(), [call](const Request& request) { return Respond<Reply>(call(request)); });
}

// For the replies that wrap their one message.
template <class T>
Task<Result<std::vector<T>>> Wrapped(Task<Result<T>> call, bool may_be_absent = false) {
  Result<T> result = co_await call;
  if (may_be_absent && result.Is(Code::kNotFound)) co_return std::vector<T>();
  if (!result) co_return result.error();
  co_return std::vector<T>{std::move(*result)};
}

Task<rpc::Answer<void>> ServeEvents(Runtime& runtime, rpc::Sink<wire::Event> send) {
  co_return co_await runtime.WatchEvents([&send](const PodUid& pod, const ContainerId& container) {
    wire::Event event;
    event.set_container(container.value);
    event.mutable_sandbox()->mutable_metadata()->set_uid(pod.value);
    send(event);
  });
}

Task<Result<std::string>> ServePull(Runtime& runtime, const wire::ImageRequest& request) {
  std::optional<cri::Credentials> credentials;
  if (request.has_login()) credentials = {request.login().username(), request.login().password()};
  return runtime.PullImage(request.image().image(), credentials, ConfigOf(request.sandbox_config()));
}

Task<Result<std::vector<ListedContainer>>> ServeContainerList(FakeRuntime& runtime, PodUid pod) {
  auto listed = co_await runtime.ListContainers(std::move(pod));
  if (!listed) co_return listed.error();
  std::vector<ListedContainer> entries;
  entries.reserve(listed->size());
  for (cri::ContainerEntry& entry : *listed) {
    const auto found = runtime.containers().find(entry.id);
    const bool by_digest = runtime.dialect == FakeDialect::kCrio && found != runtime.containers().end();
    entries.push_back({std::move(entry), by_digest ? found->second.image_ref : ""});
  }
  co_return entries;
}

void OfferNode(rpc::Service& service, Runtime& runtime) {
  Offer(service, wire::kVersion, [&](const auto&) { return runtime.Version(); });
  Offer(service, wire::kRuntimeStatus, [&](const auto& request) { return runtime.RuntimeStatus(request.verbose()); });
  Offer(service, wire::kRuntimeConfig, [&](const auto&) { return runtime.RuntimeConfig(); });
  Offer(service, wire::kUpdatePodCidr,
        [&](const auto& request) { return runtime.UpdatePodCidr(request.config().pod_cidr().value()); });
  service.Add(wire::kWatchEvents.Streaming(),
              [&](const auto&, auto send) { return ServeEvents(runtime, std::move(send)); });
}

void OfferSandboxes(rpc::Service& service, Runtime& runtime) {
  Offer(service, wire::kRunSandbox,
        [&](const auto& request) { return runtime.RunSandbox(ConfigOf(request.config())); });
  Offer(service, wire::kStopSandbox,
        [&](const auto& request) { return runtime.StopSandbox(SandboxId(request.value())); });
  Offer(service, wire::kRemoveSandbox,
        [&](const auto& request) { return runtime.RemoveSandbox(SandboxId(request.value())); });
  Offer(service, wire::kSandboxStatus,
        [&](const auto& request) { return runtime.SandboxStatus(SandboxId(request.id()), request.verbose()); });
  Offer(service, wire::kListSandboxes, [&](const auto& request) { return runtime.ListSandboxes(PodIn(request)); });
}

void OfferContainers(rpc::Service& service, FakeRuntime& runtime) {
  Offer(service, wire::kCreateContainer, [&](const auto& request) {
    return runtime.CreateContainer(SandboxId(request.sandbox()), ConfigOf(request.config()),
                                   ConfigOf(request.sandbox_config()));
  });
  Offer(service, wire::kStartContainer,
        [&](const auto& request) { return runtime.StartContainer(ContainerId(request.value())); });
  Offer(service, wire::kStopContainer, [&](const auto& request) {
    return runtime.StopContainer(ContainerId(request.id()), Seconds(request.grace_seconds()));
  });
  Offer(service, wire::kRemoveContainer,
        [&](const auto& request) { return runtime.RemoveContainer(ContainerId(request.value())); });
  Offer(service, wire::kContainerStatus,
        [&](const auto& request) { return runtime.ContainerStatus(ContainerId(request.id()), request.verbose()); });
  Offer(service, wire::kListContainers,
        [&](const auto& request) { return ServeContainerList(runtime, PodIn(request)); });
  Offer(service, wire::kUpdateContainer, [&](const auto& request) {
    return runtime.UpdateContainer(ContainerId(request.id()), LimitsOf(request.resources()));
  });
  Offer(service, wire::kReopenLog,
        [&](const auto& request) { return runtime.ReopenLog(ContainerId(request.value())); });
  Offer(service, wire::kExecSync, [&](const auto& request) {
    return runtime.ExecSync(ContainerId(request.id()), wire::AllOf(request.command()),
                            Seconds(request.timeout_seconds()));
  });
  Offer(service, wire::kStats,
        [&](const auto& request) { return Wrapped(runtime.Stats(ContainerId(request.value()))); });
  Offer(service, wire::kListStats, [&](const auto& request) { return runtime.ListStats(PodIn(request)); });
}

void OfferImages(rpc::Service& service, Runtime& runtime) {
  Offer(service, wire::kImageStatus, [&](const auto& request) {
    return Wrapped(runtime.ImageStatus(request.image().image()), /*may_be_absent=*/true);
  });
  Offer(service, wire::kListImages, [&](const auto&) { return runtime.ListImages(); });
  Offer(service, wire::kPullImage, [&](const auto& request) { return ServePull(runtime, request); });
  Offer(service, wire::kRemoveImage, [&](const auto& request) { return runtime.RemoveImage(request.image().image()); });
  Offer(service, wire::kImageFilesystem, [&](const auto&) { return runtime.ImageFilesystem(); });
}

}  // namespace

rpc::Service CriService(FakeRuntime& runtime) {
  rpc::Service service;
  OfferNode(service, runtime);
  OfferSandboxes(service, runtime);
  OfferContainers(service, runtime);
  OfferImages(service, runtime);
  return service;
}

}  // namespace podloop
