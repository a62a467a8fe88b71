#include "runtime/cri/cri_client.h"

#include "runtime/cri/wire.h"

namespace podloop {
namespace {

std::string SocketPathOf(std::string_view endpoint) {
  for (const std::string_view scheme : {"unix://", "unix:"}) {
    if (endpoint.starts_with(scheme)) return std::string(endpoint.substr(scheme.size()));
  }
  return std::string(endpoint);
}

Error Undecodable() { return {"the runtime's reply is not a CRI v1 message"}; }

// Each of these turns a reply's bytes into a result.

Status Ignore(const std::string& /*bytes*/) { return {}; }

template <class Message>
auto Decode(const std::string& bytes) -> Result<decltype(wire::Read(Message()))> {
  Message message;
  if (!message.ParseFromString(bytes)) return Undecodable();
  return wire::Read(message);
}

template <class Id>
Result<Id> DecodeId(const std::string& bytes) {
  auto id = Decode<wire::Text>(bytes);
  if (!id || id->empty()) return Undecodable();
  return Id(std::move(*id));
}

// A status with no id would read as a ready sandbox or a created container.
template <class Message>
auto DecodeStatus(const std::string& bytes) -> decltype(Decode<Message>(bytes)) {
  auto status = Decode<Message>(bytes);
  if (status && status->id.empty()) return Undecodable();
  return status;
}

template <class Message>
auto DecodeList(const std::string& bytes) -> Result<std::vector<decltype(wire::Read(Message()))>> {
  wire::ListReply reply;
  if (!reply.ParseFromString(bytes)) return Undecodable();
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
auto DecodeFirst(const std::string& bytes) -> decltype(Decode<Message>(bytes)) {
  auto list = DecodeList<Message>(bytes);
  if (!list) return list.error();
  if (list->empty()) return Error{"the runtime has none", Code::kNotFound};
  return std::move(list->front());
}

Result<CgroupDriver> DecodeCgroupDriver(const std::string& bytes) {
  wire::RuntimeConfigReply reply;
  if (!reply.ParseFromString(bytes)) return Undecodable();
  if (!reply.has_cgroup_driver()) return Error{"the runtime does not name its cgroup driver", Code::kUnimplemented};
  return reply.cgroup_driver().value() == 0 ? CgroupDriver::kSystemd : CgroupDriver::kCgroupfs;
}

// containerd and CRI-O give a name conflict no code of its own.
Error Classify(Operation operation, Error error) {
  const bool creates = operation == Operation::kRunSandbox || operation == Operation::kCreateContainer;
  if (creates && error.message.find("is reserved") != std::string::npos) error.code = Code::kAlreadyExists;
  return error;
}

template <class T>
Task<T> Invoke(rpc::Client& client, Operation operation, std::string request, T (*decode)(const std::string&)) {
  const auto reply = co_await client.Call(wire::MethodOf(operation), std::move(request));
  if (!reply) co_return Classify(operation, reply.error());
  co_return decode(*reply);
}

std::string TextRequest(const std::string& value) {
  wire::Text request;
  request.set_value(value);
  return request.SerializeAsString();
}

std::string StatusRequest(const std::string& id, bool verbose) {
  wire::StatusRequest request;
  request.set_id(id);
  request.set_verbose(verbose);
  return request.SerializeAsString();
}

template <class Request>
std::string ListRequest(const PodUid& pod) {
  Request request;
  if (!pod.empty())
    wire::Put({{std::string(cri::kPodUidLabel), pod.value}}, *request.mutable_filter()->mutable_labels());
  return request.SerializeAsString();
}

std::string ImageRequest(const std::string& image) {
  wire::ImageRequest request;
  request.mutable_image()->set_image(image);
  return request.SerializeAsString();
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

std::string StreamRequest(const cri::StreamRequest& stream) {
  if (stream.kind == cri::StreamRequest::Kind::kAttach) {
    return ConsoleRequest<wire::AttachRequest>(stream).SerializeAsString();
  }
  if (stream.kind == cri::StreamRequest::Kind::kExec) {
    auto request = ConsoleRequest<wire::ExecRequest>(stream);
    wire::PutAll(stream.command, *request.mutable_command());
    return request.SerializeAsString();
  }
  wire::PortForwardRequest request;
  request.set_sandbox(stream.sandbox.value);
  wire::PutAll(stream.ports, *request.mutable_ports());
  return request.SerializeAsString();
}

}  // namespace

CriClient::CriClient(UvLoop& loop, const RuntimeSettings& settings)
    : runtime_service_(loop, SocketPathOf(settings.endpoint)) {
  if (!settings.image_endpoint.empty() && settings.image_endpoint != settings.endpoint) {
    image_service_.emplace(loop, SocketPathOf(settings.image_endpoint));
  }
}

template <class T>
Task<T> CriClient::Call(Operation operation, std::string request, T (*decode)(const std::string&)) {
  rpc::Client& client = image_service_ && wire::IsImageOperation(operation) ? *image_service_ : runtime_service_;
  return Invoke(client, operation, std::move(request), decode);
}

Task<Result<cri::Version>> CriClient::Version() {
  return Call(Operation::kVersion, TextRequest("0.1.0"), Decode<wire::VersionReply>);
}

Task<Result<cri::RuntimeStatus>> CriClient::RuntimeStatus(bool verbose) {
  wire::RuntimeStatusRequest request;
  request.set_verbose(verbose);
  return Call(Operation::kRuntimeStatus, request.SerializeAsString(), Decode<wire::RuntimeStatusReply>);
}

Task<Result<CgroupDriver>> CriClient::RuntimeConfig() {
  return Call(Operation::kRuntimeConfig, "", DecodeCgroupDriver);
}

Task<Status> CriClient::UpdatePodCidr(std::string cidr) {
  wire::PodCidrRequest request;
  request.mutable_config()->mutable_pod_cidr()->set_value(cidr);
  return Call(Operation::kUpdatePodCidr, request.SerializeAsString(), Ignore);
}

Task<Status> CriClient::WatchEvents(std::function<void(PodUid, ContainerId)> on_event) {
  return runtime_service_.Stream(wire::MethodOf(Operation::kWatchEvents), "",
                                 [on_event = std::move(on_event)](const std::string& bytes) {
                                   wire::Event event;
                                   if (!event.ParseFromString(bytes)) return;
                                   on_event(PodUid(event.sandbox().metadata().uid()), ContainerId(event.container()));
                                 });
}

Task<Result<SandboxId>> CriClient::RunSandbox(cri::SandboxConfig config) {
  wire::RunSandboxRequest request;
  wire::Put(config, *request.mutable_config());
  request.set_runtime_handler(config.runtime_handler);
  return Call(Operation::kRunSandbox, request.SerializeAsString(), DecodeId<SandboxId>);
}

Task<Status> CriClient::StopSandbox(SandboxId id) {
  return Call(Operation::kStopSandbox, TextRequest(id.value), Ignore);
}

Task<Status> CriClient::RemoveSandbox(SandboxId id) {
  return Call(Operation::kRemoveSandbox, TextRequest(id.value), Ignore);
}

Task<Result<cri::SandboxStatus>> CriClient::SandboxStatus(SandboxId id, bool verbose) {
  return Call(Operation::kSandboxStatus, StatusRequest(id.value, verbose), DecodeStatus<wire::SandboxStatusReply>);
}

Task<Result<std::vector<cri::SandboxEntry>>> CriClient::ListSandboxes(PodUid pod) {
  return Call(Operation::kListSandboxes, ListRequest<wire::ListRequest>(pod), DecodeList<wire::SandboxEntry>);
}

Task<Result<ContainerId>> CriClient::CreateContainer(SandboxId sandbox, cri::ContainerConfig config,
                                                     cri::SandboxConfig sandbox_config) {
  wire::CreateContainerRequest request;
  request.set_sandbox(sandbox.value);
  wire::Put(config, *request.mutable_config());
  wire::Put(sandbox_config, *request.mutable_sandbox_config());
  return Call(Operation::kCreateContainer, request.SerializeAsString(), DecodeId<ContainerId>);
}

Task<Status> CriClient::StartContainer(ContainerId id) {
  return Call(Operation::kStartContainer, TextRequest(id.value), Ignore);
}

Task<Status> CriClient::StopContainer(ContainerId id, Seconds grace) {
  wire::StopContainerRequest request;
  request.set_id(id.value);
  request.set_grace_seconds(grace.count());
  return Call(Operation::kStopContainer, request.SerializeAsString(), Ignore);
}

Task<Status> CriClient::RemoveContainer(ContainerId id) {
  return Call(Operation::kRemoveContainer, TextRequest(id.value), Ignore);
}

Task<Result<cri::ContainerStatus>> CriClient::ContainerStatus(ContainerId id, bool verbose) {
  return Call(Operation::kContainerStatus, StatusRequest(id.value, verbose), DecodeStatus<wire::ContainerStatusReply>);
}

Task<Result<std::vector<cri::ContainerEntry>>> CriClient::ListContainers(PodUid pod) {
  return Call(Operation::kListContainers, ListRequest<wire::ListContainersRequest>(pod),
              DecodeList<wire::ContainerEntry>);
}

Task<Status> CriClient::ReopenLog(ContainerId id) { return Call(Operation::kReopenLog, TextRequest(id.value), Ignore); }

Task<Result<cri::ExecOutput>> CriClient::ExecSync(ContainerId id, std::vector<std::string> command, Seconds timeout) {
  wire::ExecSyncRequest request;
  request.set_id(id.value);
  wire::PutAll(command, *request.mutable_command());
  request.set_timeout_seconds(timeout.count());
  return Call(Operation::kExecSync, request.SerializeAsString(), Decode<wire::ExecSyncReply>);
}

Task<Result<std::string>> CriClient::OpenStream(cri::StreamRequest request) {
  return Call(OperationOf(request), StreamRequest(request), Decode<wire::Text>);
}

Task<Result<cri::ContainerStats>> CriClient::Stats(ContainerId id) {
  return Call(Operation::kStats, TextRequest(id.value), DecodeFirst<wire::ContainerStats>);
}

Task<Result<std::vector<cri::ContainerStats>>> CriClient::ListStats(PodUid pod) {
  return Call(Operation::kListStats, ListRequest<wire::ListRequest>(pod), DecodeList<wire::ContainerStats>);
}

Task<Result<cri::Image>> CriClient::ImageStatus(std::string image) {
  return Call(Operation::kImageStatus, ImageRequest(image), DecodeFirst<wire::Image>);
}

Task<Result<std::vector<cri::Image>>> CriClient::ListImages() {
  return Call(Operation::kListImages, "", DecodeList<wire::Image>);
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
  return Call(Operation::kPullImage, request.SerializeAsString(), Decode<wire::Text>);
}

Task<Status> CriClient::RemoveImage(std::string image) {
  return Call(Operation::kRemoveImage, ImageRequest(image), Ignore);
}

Task<Result<cri::ImageFilesystem>> CriClient::ImageFilesystem() {
  return Call(Operation::kImageFilesystem, "", DecodeFirst<wire::FilesystemUsage>);
}

}  // namespace podloop
