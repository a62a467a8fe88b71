#include "test/fakecri/server/cri_service.h"

#include "runtime/cri/wire.h"
#include "test/fakecri/fake_types.h"

namespace podloop {
namespace {

// From requests

// What cannot be decoded reads as an empty request, which the runtime then refuses.
template <class Message>
Message Parsed(const std::string& bytes) {
  Message message;
  return message.ParseFromString(bytes) ? message : Message();
}

template <class Id>
Id IdIn(const std::string& bytes) {
  return Id(Parsed<wire::Text>(bytes).value());
}

template <class Request>
PodUid PodIn(const std::string& bytes) {
  return PodUid(wire::ValueOf(Parsed<Request>(bytes).filter().labels(), cri::kPodUidLabel));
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

// To replies

int64_t NanosecondsOf(WallTime time) { return Duration(time.time_since_epoch()).count(); }

void PutPodLabel(const PodUid& pod, wire::Pairs& labels) {
  wire::Put({{std::string(cri::kPodUidLabel), pod.value}}, labels);
}

void PutMetadata(const std::string& name, int attempt, wire::ContainerMetadata& message) {
  message.set_name(name);
  message.set_attempt(attempt);
}

std::string Encode(const std::string& text) {
  wire::Text reply;
  reply.set_value(text);
  return reply.SerializeAsString();
}

template <class Tag>
std::string Encode(const Id<Tag>& id) {
  return Encode(id.value);
}

std::string Encode(const cri::Version& version) {
  wire::VersionReply reply;
  reply.set_runtime_name(version.runtime_name);
  reply.set_runtime_version(version.runtime_version);
  reply.set_api_version("v1");
  return reply.SerializeAsString();
}

std::string Encode(const cri::RuntimeStatus& status) {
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
  return reply.SerializeAsString();
}

std::string Encode(CgroupDriver driver) {
  wire::RuntimeConfigReply reply;
  reply.mutable_cgroup_driver()->set_value(driver == CgroupDriver::kSystemd ? 0 : 1);
  return reply.SerializeAsString();
}

std::string Encode(const cri::SandboxStatus& status) {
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
  return reply.SerializeAsString();
}

std::string Encode(const cri::SandboxEntry& sandbox) {
  wire::SandboxEntry item;
  item.set_id(sandbox.id.value);
  wire::Put(sandbox.metadata, *item.mutable_metadata());
  item.set_not_ready(!sandbox.ready);
  wire::Put({{std::string(cri::kSourceAnnotation), sandbox.source}}, *item.mutable_annotations());
  return item.SerializeAsString();
}

std::string Encode(const cri::ContainerStatus& status) {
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
  container.set_reason(status.reason);
  container.set_message(status.message);
  wire::Put(status.labels, *container.mutable_labels());
  wire::Put(status.annotations, *container.mutable_annotations());
  for (const cri::Mount& mount : status.mounts) wire::Put(mount, *container.add_mounts());
  container.set_log_path(status.log_path);
  if (!status.info.empty()) wire::Put({{"info", status.info}}, *reply.mutable_info());
  return reply.SerializeAsString();
}

std::string Encode(const cri::ContainerEntry& container) {
  wire::ContainerEntry item;
  item.set_id(container.id.value);
  item.set_sandbox(container.sandbox.value);
  PutMetadata(container.name, container.attempt, *item.mutable_metadata());
  item.set_image_ref(container.image_ref);
  item.set_state(static_cast<int>(container.state));
  PutPodLabel(container.pod, *item.mutable_labels());
  return item.SerializeAsString();
}

std::string Encode(const cri::ExecOutput& output) {
  wire::ExecSyncReply reply;
  reply.set_out(output.out);
  reply.set_err(output.err);
  reply.set_exit_code(output.exit_code);
  return reply.SerializeAsString();
}

std::string Encode(const cri::ContainerStats& stats) {
  wire::ContainerStats item;
  item.mutable_attributes()->set_id(stats.id.value);
  item.mutable_attributes()->mutable_metadata()->set_name(stats.name);
  PutPodLabel(stats.pod, *item.mutable_attributes()->mutable_labels());
  item.mutable_cpu()->set_at(NanosecondsOf(stats.at));
  item.mutable_cpu()->mutable_nanoseconds()->set_value(static_cast<int64_t>(stats.cpu_nanoseconds));
  item.mutable_memory()->mutable_working_set_bytes()->set_value(static_cast<int64_t>(stats.working_set_bytes));
  item.mutable_memory()->mutable_usage_bytes()->set_value(static_cast<int64_t>(stats.usage_bytes));
  item.mutable_memory()->mutable_rss_bytes()->set_value(static_cast<int64_t>(stats.rss_bytes));
  return item.SerializeAsString();
}

std::string Encode(const cri::Image& image) {
  wire::Image item;
  item.set_id(image.id);
  wire::PutAll(image.tags, *item.mutable_tags());
  wire::PutAll(image.digests, *item.mutable_digests());
  item.set_size_bytes(image.size_bytes);
  if (image.uid) item.mutable_uid()->set_value(*image.uid);
  item.set_username(image.username);
  item.set_pinned(image.pinned);
  return item.SerializeAsString();
}

std::string Encode(const cri::ImageFilesystem& filesystem) {
  wire::FilesystemUsage item;
  item.mutable_mountpoint()->set_value(filesystem.mountpoint);
  item.mutable_used_bytes()->set_value(static_cast<int64_t>(filesystem.used_bytes));
  return item.SerializeAsString();
}

template <class Item>
std::string Encode(const std::vector<Item>& list) {
  wire::ListReply reply;
  for (const Item& item : list) reply.add_items(Encode(item));
  return reply.SerializeAsString();
}

// Calls

// containerd gives a name conflict no code of its own.
Error AsContainerdReports(Error error) {
  if (error.code == Code::kAlreadyExists) error.code = Code::kFailed;
  return error;
}

template <class T>
Task<Status> Respond(Task<Result<T>> call, RpcServer::Send send) {
  const Result<T> result = co_await call;
  if (!result) co_return AsContainerdReports(result.error());
  if constexpr (std::is_void_v<T>) {
    send("");
  } else {
    send(Encode(*result));
  }
  co_return Status();
}

// For the replies that wrap their one message.
template <class T>
Task<Result<std::vector<T>>> Wrapped(Task<Result<T>> call, bool may_be_absent = false) {
  Result<T> result = co_await call;
  if (may_be_absent && result.Is(Code::kNotFound)) co_return std::vector<T>();
  if (!result) co_return result.error();
  co_return std::vector<T>{std::move(*result)};
}

Task<Status> Unimplemented(std::string method) { co_return Error{"unknown method " + method, Code::kUnimplemented}; }

Task<Status> ServeEvents(Runtime& runtime, RpcServer::Send send) {
  return runtime.WatchEvents([send = std::move(send)](const PodUid& pod, const ContainerId& container) {
    wire::Event event;
    event.set_container(container.value);
    event.mutable_sandbox()->mutable_metadata()->set_uid(pod.value);
    send(event.SerializeAsString());
  });
}

Task<Result<std::string>> ServePull(Runtime& runtime, const wire::ImageRequest& request) {
  std::optional<cri::Credentials> credentials;
  if (request.has_login()) credentials = {request.login().username(), request.login().password()};
  return runtime.PullImage(request.image().image(), credentials, ConfigOf(request.sandbox_config()));
}

Task<Status> Dispatch(Runtime& runtime, Operation operation, const std::string& bytes, const RpcServer::Send& send) {
  using enum Operation;
  const auto image = [&] { return Parsed<wire::ImageRequest>(bytes).image().image(); };
  const auto verbose = [&] { return Parsed<wire::StatusRequest>(bytes).verbose(); };
  switch (operation) {
    case kVersion: return Respond(runtime.Version(), send);
    case kRuntimeStatus:
      return Respond(runtime.RuntimeStatus(Parsed<wire::RuntimeStatusRequest>(bytes).verbose()), send);
    case kRuntimeConfig: return Respond(runtime.RuntimeConfig(), send);
    case kUpdatePodCidr:
      return Respond(runtime.UpdatePodCidr(Parsed<wire::PodCidrRequest>(bytes).config().pod_cidr().value()), send);
    case kWatchEvents: return ServeEvents(runtime, send);
    case kRunSandbox:
      return Respond(runtime.RunSandbox(ConfigOf(Parsed<wire::RunSandboxRequest>(bytes).config())), send);
    case kStopSandbox: return Respond(runtime.StopSandbox(IdIn<SandboxId>(bytes)), send);
    case kRemoveSandbox: return Respond(runtime.RemoveSandbox(IdIn<SandboxId>(bytes)), send);
    case kSandboxStatus: return Respond(runtime.SandboxStatus(IdIn<SandboxId>(bytes), verbose()), send);
    case kListSandboxes: return Respond(runtime.ListSandboxes(PodIn<wire::ListRequest>(bytes)), send);
    case kCreateContainer: {
      const auto request = Parsed<wire::CreateContainerRequest>(bytes);
      return Respond(runtime.CreateContainer(SandboxId(request.sandbox()), ConfigOf(request.config()),
                                             ConfigOf(request.sandbox_config())),
                     send);
    }
    case kStartContainer: return Respond(runtime.StartContainer(IdIn<ContainerId>(bytes)), send);
    case kStopContainer: {
      const auto request = Parsed<wire::StopContainerRequest>(bytes);
      return Respond(runtime.StopContainer(ContainerId(request.id()), Seconds(request.grace_seconds())), send);
    }
    case kRemoveContainer: return Respond(runtime.RemoveContainer(IdIn<ContainerId>(bytes)), send);
    case kContainerStatus: return Respond(runtime.ContainerStatus(IdIn<ContainerId>(bytes), verbose()), send);
    case kListContainers: return Respond(runtime.ListContainers(PodIn<wire::ListContainersRequest>(bytes)), send);
    case kReopenLog: return Respond(runtime.ReopenLog(IdIn<ContainerId>(bytes)), send);
    case kExecSync: {
      const auto request = Parsed<wire::ExecSyncRequest>(bytes);
      return Respond(runtime.ExecSync(ContainerId(request.id()), wire::AllOf(request.command()),
                                      Seconds(request.timeout_seconds())),
                     send);
    }
    case kStats: return Respond(Wrapped(runtime.Stats(IdIn<ContainerId>(bytes))), send);
    case kListStats: return Respond(runtime.ListStats(PodIn<wire::ListRequest>(bytes)), send);
    case kImageStatus: return Respond(Wrapped(runtime.ImageStatus(image()), /*may_be_absent=*/true), send);
    case kListImages: return Respond(runtime.ListImages(), send);
    case kPullImage: return Respond(ServePull(runtime, Parsed<wire::ImageRequest>(bytes)), send);
    case kRemoveImage: return Respond(runtime.RemoveImage(image()), send);
    case kImageFilesystem: return Respond(Wrapped(runtime.ImageFilesystem()), send);
    default: return Unimplemented(std::string(Name(operation)));
  }
}

}  // namespace

RpcServer::Handler CriService(Runtime& runtime) {
  return [&runtime](const std::string& method, const std::string& request, const RpcServer::Send& send) {
    const auto operation = FindOperation(std::string_view(method).substr(method.rfind('/') + 1));
    if (!operation || wire::MethodOf(*operation) != method) return Unimplemented(method);
    return Dispatch(runtime, *operation, request, send);
  };
}

}  // namespace podloop
