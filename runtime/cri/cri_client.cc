#include "runtime/cri/cri_client.h"

#include "runtime/cri/containerd_config.h"
#include "runtime/cri/methods.h"
#include "runtime/deadlines.h"
#include "runtime/wording.h"

namespace podloop {
namespace {

// The runtime reported no error, so the call may have been carried out.
Error Undecodable() { return {"the runtime's reply is not a CRI v1 message", Code::kUnavailable}; }

// Each of these turns a reply into a result.

Status Ignore(const rpc::Empty& /*reply*/) { return {}; }

template <class Message>
auto Decode(const Message& reply) -> Result<decltype(wire::Read(reply))> {
  return wire::Read(reply);
}

template <class Id>
Result<Id> DecodeId(const wire::Text& reply) {
  if (reply.value().empty()) return Undecodable();
  return Id(reply.value());
}

// A status with no id would read as a ready sandbox or a created container.
template <class Message>
auto DecodeStatus(const Message& reply) -> decltype(Decode(reply)) {
  auto status = wire::Read(reply);
  if (status.id.empty()) return Undecodable();
  return status;
}

template <class Message>
auto DecodeList(const wire::ListReply& reply) -> Result<std::vector<decltype(wire::Read(Message()))>> {
  std::vector<decltype(wire::Read(Message()))> list;
  list.reserve(reply.items_size());
  Message message;
  for (const std::string& item : reply.items()) {
    if (!message.ParseFromString(item)) return Undecodable();
    list.push_back(wire::Read(message));
  }
  return list;
}

// A reply that holds one message or none is a short list on the wire.
template <class Message>
auto DecodeFirst(const wire::ListReply& reply) -> decltype(Decode(Message())) {
  auto list = DecodeList<Message>(reply);
  if (!list) return list.error();
  if (list->empty()) return Error{"the runtime has none", Code::kNotFound};
  return std::move(list->front());
}

Result<CgroupDriver> DecodeCgroupDriver(const wire::RuntimeConfigReply& reply) {
  if (!reply.has_cgroup_driver()) return Error{"the runtime does not name its cgroup driver", Code::kUnimplemented};
  return reply.cgroup_driver().value() == 0 ? CgroupDriver::kSystemd : CgroupDriver::kCgroupfs;
}

Result<cri::ImageFilesystem> DecodeFilesystems(const wire::FilesystemsReply& reply) {
  if (reply.images().empty()) return Error{"the runtime has none", Code::kNotFound};
  return wire::Read(reply);
}

Error Classify(Operation operation, Error error) {
  const bool creates = operation == Operation::kRunSandbox || operation == Operation::kCreateContainer;
  if (creates && cri::IsNameConflict(error.message)) error.code = Code::kAlreadyExists;
  if (operation == Operation::kUpdateSandbox && cri::SaysUnimplemented(error.message))
    error.code = Code::kUnimplemented;
  return error;
}

template <class Reply, class T>
Task<T> Interpret(Operation operation, Task<rpc::Answer<Reply>> call, T (*decode)(const Reply&)) {
  const rpc::Answer<Reply> reply = co_await call;
  if (!reply) co_return Classify(operation, reply.error());
  co_return decode(*reply);
}

wire::Text TextRequest(const std::string& value) {
  wire::Text request;
  request.set_value(value);
  return request;
}

wire::StatusRequest StatusRequest(const std::string& id, bool verbose) {
  wire::StatusRequest request;
  request.set_id(id);
  request.set_verbose(verbose);
  return request;
}

template <class Request>
Request ListRequest(const PodUid& pod) {
  Request request;
  if (!pod.empty())
    wire::Put({{std::string(cri::kPodUidLabel), pod.value}}, *request.mutable_filter()->mutable_labels());
  return request;
}

wire::ImageRequest ImageRequest(const std::string& image) {
  wire::ImageRequest request;
  request.mutable_image()->set_image(image);
  return request;
}

template <class Request>
Request ConsoleRequest(const cri::StreamRequest& stream) {
  Request request;
  request.set_id(stream.container.value);
  request.set_input(stream.input);
  request.set_output(stream.output);
  request.set_error(stream.error);
  request.set_tty(stream.tty);
  return request;
}

}  // namespace

std::string SocketPathOf(std::string_view endpoint) {
  for (const std::string_view scheme : {"unix://", "unix:"}) {
    if (endpoint.starts_with(scheme)) return std::string(endpoint.substr(scheme.size()));
  }
  return std::string(endpoint);
}

CriClient::CriClient(UvLoop& loop, const RuntimeSettings& settings, rpc::ServerCheck check)
    : detached_(loop, settings.endpoint),
      request_timeout_(settings.request_timeout),
      runtime_service_(loop, SocketPathOf(settings.endpoint), "the runtime", std::move(check)) {
  if (!settings.image_endpoint.empty() && settings.image_endpoint != settings.endpoint) {
    image_service_.emplace(loop, SocketPathOf(settings.image_endpoint), "the runtime");
  }
}

template <class Request, class Reply, class T>
Task<T> CriClient::Call(wire::Method<Request, Reply> method, const std::type_identity_t<Request>& request,
                        T (*decode)(const Reply&), Seconds asked_wait) {
  const Operation operation = method.operation;
  rpc::Client& client = image_service_ && wire::IsImageOperation(operation) ? *image_service_ : runtime_service_;
  const Duration limit = TimeLimitOf(operation, request_timeout_, asked_wait);
  return Interpret(operation, client.Call(method.Unary(), request, limit), decode);
}

Task<Result<cri::Version>> CriClient::Version() {
  return Call(wire::kVersion, TextRequest("0.1.0"), Decode<wire::VersionReply>);
}

Task<Result<cri::RuntimeStatus>> CriClient::RuntimeStatus(bool verbose) {
  wire::RuntimeStatusRequest request;
  request.set_verbose(verbose);
  return Call(wire::kRuntimeStatus, request, Decode<wire::RuntimeStatusReply>);
}

Task<Result<CgroupDriver>> CriClient::RuntimeConfig() {
  Result<CgroupDriver> named = co_await Call(wire::kRuntimeConfig, {}, DecodeCgroupDriver);
  if (!named.Is(Code::kUnimplemented)) co_return named;
  // containerd before 2.0.
  const Result<cri::RuntimeStatus> status = co_await RuntimeStatus(/*verbose=*/true);
  if (!status) co_return status.error();
  if (const auto shown = cri::CgroupDriverIn(cri::ContainerdConfig(*status))) co_return *shown;
  co_return named;
}

Task<Status> CriClient::UpdatePodCidr(std::string cidr) {
  wire::PodCidrRequest request;
  request.mutable_config()->mutable_pod_cidr()->set_value(cidr);
  return Call(wire::kUpdatePodCidr, request, Ignore);
}

Task<Status> CriClient::WatchEvents(std::function<void(PodUid, ContainerId)> on_event) {
  const rpc::Answer<void> ended =
      co_await runtime_service_.Watch(wire::kWatchEvents.Streaming(), {}, [&](const wire::Event& event) {
        on_event(PodUid(event.sandbox().metadata().uid()), ContainerId(event.container()));
      });
  co_return ended ? Status() : ended.error();
}

Task<Result<SandboxId>> CriClient::RunSandbox(cri::SandboxConfig config) {
  wire::RunSandboxRequest request;
  wire::Put(config, *request.mutable_config());
  request.set_runtime_handler(config.runtime_handler);
  return Call(wire::kRunSandbox, request, DecodeId<SandboxId>);
}

Task<Status> CriClient::StopSandbox(SandboxId id) { return Call(wire::kStopSandbox, TextRequest(id.value), Ignore); }

Task<Status> CriClient::RemoveSandbox(SandboxId id) {
  return Call(wire::kRemoveSandbox, TextRequest(id.value), Ignore);
}

Task<Result<cri::SandboxStatus>> CriClient::SandboxStatus(SandboxId id, bool verbose) {
  return Call(wire::kSandboxStatus, StatusRequest(id.value, verbose), DecodeStatus<wire::SandboxStatusReply>);
}

Task<Result<std::vector<cri::SandboxEntry>>> CriClient::ListSandboxes(PodUid pod) {
  return Call(wire::kListSandboxes, ListRequest<wire::ListRequest>(pod), DecodeList<wire::SandboxEntry>);
}

Task<Result<ContainerId>> CriClient::CreateContainer(SandboxId sandbox, cri::ContainerConfig config,
                                                     cri::SandboxConfig sandbox_config) {
  wire::CreateContainerRequest request;
  request.set_sandbox(sandbox.value);
  wire::Put(config, *request.mutable_config());
  wire::Put(sandbox_config, *request.mutable_sandbox_config());
  return Call(wire::kCreateContainer, request, DecodeId<ContainerId>);
}

Task<Status> CriClient::StartContainer(ContainerId id, cri::Caller caller) {
  if (caller == cri::Caller::kDetached) return detached_.Start(std::move(id));
  return Call(wire::kStartContainer, TextRequest(id.value), Ignore);
}

Task<Status> CriClient::StopContainer(ContainerId id, Seconds grace) {
  wire::StopContainerRequest request;
  request.set_id(id.value);
  request.set_grace_seconds(grace.count());
  return Call(wire::kStopContainer, request, Ignore, grace);
}

Task<Status> CriClient::RemoveContainer(ContainerId id) {
  return Call(wire::kRemoveContainer, TextRequest(id.value), Ignore);
}

Task<Result<cri::ContainerStatus>> CriClient::ContainerStatus(ContainerId id, bool verbose) {
  return Call(wire::kContainerStatus, StatusRequest(id.value, verbose), DecodeStatus<wire::ContainerStatusReply>);
}

Task<Result<std::vector<cri::ContainerEntry>>> CriClient::ListContainers(PodUid pod) {
  return Call(wire::kListContainers, ListRequest<wire::ListContainersRequest>(pod), DecodeList<wire::ContainerEntry>);
}

Task<Status> CriClient::UpdateContainer(ContainerId id, cri::LinuxResources resources) {
  wire::UpdateContainerRequest request;
  request.set_id(id.value);
  wire::Put(resources, *request.mutable_resources());
  return Call(wire::kUpdateContainer, request, Ignore);
}

Task<Status> CriClient::UpdateSandbox(SandboxId id, cri::LinuxResources overhead, cri::LinuxResources resources) {
  wire::UpdateSandboxRequest request;
  request.set_id(id.value);
  wire::Put(overhead, *request.mutable_overhead());
  wire::Put(resources, *request.mutable_resources());
  return Call(wire::kUpdateSandbox, request, Ignore);
}

Task<Status> CriClient::ReopenLog(ContainerId id) { return Call(wire::kReopenLog, TextRequest(id.value), Ignore); }

Task<Result<cri::ExecOutput>> CriClient::ExecSync(ContainerId id, std::vector<std::string> command, Seconds timeout) {
  wire::ExecSyncRequest request;
  request.set_id(id.value);
  wire::PutAll(command, *request.mutable_command());
  request.set_timeout_seconds(timeout.count());
  return Call(wire::kExecSync, request, Decode<wire::ExecSyncReply>, timeout);
}

Task<Result<std::string>> CriClient::OpenStream(cri::StreamRequest request) {
  if (request.kind == cri::StreamRequest::Kind::kAttach) {
    return Call(wire::kAttach, ConsoleRequest<wire::AttachRequest>(request), Decode<wire::Text>);
  }
  if (request.kind == cri::StreamRequest::Kind::kExec) {
    auto exec = ConsoleRequest<wire::ExecRequest>(request);
    wire::PutAll(request.command, *exec.mutable_command());
    return Call(wire::kExec, exec, Decode<wire::Text>);
  }
  wire::PortForwardRequest forward;
  forward.set_sandbox(request.sandbox.value);
  wire::PutAll(request.ports, *forward.mutable_ports());
  return Call(wire::kPortForward, forward, Decode<wire::Text>);
}

Task<Result<cri::ContainerStats>> CriClient::Stats(ContainerId id) {
  return Call(wire::kStats, TextRequest(id.value), DecodeFirst<wire::ContainerStats>);
}

Task<Result<std::vector<cri::ContainerStats>>> CriClient::ListStats(PodUid pod) {
  return Call(wire::kListStats, ListRequest<wire::ListRequest>(pod), DecodeList<wire::ContainerStats>);
}

Task<Result<cri::Image>> CriClient::ImageStatus(std::string image) {
  return Call(wire::kImageStatus, ImageRequest(image), DecodeFirst<wire::Image>);
}

Task<Result<std::vector<cri::Image>>> CriClient::ListImages() {
  return Call(wire::kListImages, {}, DecodeList<wire::Image>);
}

Task<Result<std::string>> CriClient::PullImage(std::string image, std::optional<cri::Credentials> credentials,
                                               std::optional<cri::SandboxConfig> sandbox_config) {
  wire::ImageRequest request;
  request.mutable_image()->set_image(image);
  request.mutable_image()->set_user_image(image);
  if (credentials) {
    wire::ImageRequest::Login& login = *request.mutable_login();
    login.set_username(credentials->username);
    login.set_password(credentials->password);
    login.set_server(credentials->server);
    login.set_identity_token(credentials->identity_token);
    login.set_registry_token(credentials->registry_token);
  }
  if (sandbox_config) {
    wire::Put(*sandbox_config, *request.mutable_sandbox_config());
    wire::Put(sandbox_config->annotations, *request.mutable_image()->mutable_annotations());
    request.mutable_image()->set_runtime_handler(sandbox_config->runtime_handler);
  }
  return Call(wire::kPullImage, request, Decode<wire::Text>);
}

Task<Status> CriClient::RemoveImage(std::string image) { return Call(wire::kRemoveImage, ImageRequest(image), Ignore); }

Task<Result<cri::ImageFilesystem>> CriClient::ImageFilesystem() {
  return Call(wire::kImageFilesystem, {}, DecodeFilesystems);
}

}  // namespace podloop
