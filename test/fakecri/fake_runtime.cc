// The runtime as a whole: its state, its events, its outages and its images.

#include "test/fakecri/fake_runtime.h"

#include <fmt/core.h>

#include "api/image_name.h"
#include "test/fakecri/serving.h"

namespace podloop {
namespace {

// Above the kernel's largest pid, so that no real process is ever taken for one of these.
constexpr int kFirstFakePid = 5'000'000;

std::string CanonicalOrAsGiven(std::string_view name) {
  const auto parsed = ParseImageName(name);
  return parsed ? parsed->String() : std::string(name);
}

}  // namespace

std::string ReservedName(const cri::SandboxMetadata& pod, int attempt) {
  return fmt::format("{}_{}_{}_{}", pod.name, pod.ns, pod.uid.value, attempt);
}

std::optional<Operation> FindOperation(std::string_view method) {
  const auto* found = std::ranges::find(kOperations, method, &OperationNames::method);
  if (found == kOperations.end()) return std::nullopt;
  return static_cast<Operation>(found - kOperations.begin());
}

FakeRuntime::FakeRuntime(Loop& loop) : loop_(loop), went_down_(loop) {}

void FakeRuntime::SetUp(bool up) {
  up_ = up;
  if (up) return;
  work_.Cancel();
  went_down_.Notify();
  // As containerd finds them when it is back.
  for (auto& [id, container] : containers_) {
    if (!std::exchange(container.starting, false)) continue;
    container.has_debris = crashes_leave_debris;
    if (container.process.pid != 0) ReportStart(container);
  }
}

std::vector<ContainerId> FakeRuntime::LoseExitCodes() {
  std::vector<ContainerId> lost;
  for (auto& [id, container] : containers_) {
    if (container.state != InstanceState::kRunning || container.process.alive) continue;
    container.exit_code = 255;
    container.reason = "Unknown";
    lost.push_back(id);
  }
  return lost;
}

void FakeRuntime::Reboot() {
  SetUp(false);
  for (auto& [id, container] : containers_) {
    ExitContainer(id, 255, "Unknown");
    if (container.state == InstanceState::kRunning) ReportExit(container);
  }
  for (auto& [id, sandbox] : sandboxes_) {
    KillSandbox(id);
    ReportExit(sandbox);
    sandbox.ip.clear();
  }
  SetUp(true);
}

void FakeRuntime::Wipe() {
  Reboot();
  containers_.clear();
  sandboxes_.clear();
  pods_.clear();
  names_.clear();
}

FakeContainer* FakeRuntime::Find(const ContainerId& id) {
  const auto found = containers_.find(id);
  return found == containers_.end() ? nullptr : &found->second;
}

FakeSandbox* FakeRuntime::Find(const SandboxId& id) {
  const auto found = sandboxes_.find(id);
  return found == sandboxes_.end() ? nullptr : &found->second;
}

std::vector<const FakeSandbox*> FakeRuntime::SandboxesOf(const PodUid& pod) const {
  std::vector<const FakeSandbox*> found;
  if (const auto held = pods_.find(pod); held != pods_.end()) {
    for (const SandboxId& id : held->second.sandboxes) found.push_back(&sandboxes_.at(id));
  }
  return found;
}

std::vector<const FakeContainer*> FakeRuntime::ContainersOf(const PodUid& pod) const {
  std::vector<const FakeContainer*> found;
  if (const auto held = pods_.find(pod); held != pods_.end()) {
    for (const ContainerId& id : held->second.containers) found.push_back(&containers_.at(id));
  }
  return found;
}

const FakeContainer* FakeRuntime::FindAlive(const PodUid& pod, std::string_view container) const {
  const FakeContainer* newest = nullptr;
  for (const FakeContainer* instance : ContainersOf(pod)) {
    if (instance->process.alive && instance->config.name == container) newest = instance;
  }
  return newest;
}

FakeCall FakeRuntime::About(Operation operation, const SandboxId& id) const {
  const auto found = sandboxes_.find(id);
  return {operation, found == sandboxes_.end() ? PodUid() : found->second.config.metadata.uid, id.value};
}

FakeCall FakeRuntime::About(Operation operation, const ContainerId& id) const {
  const auto found = containers_.find(id);
  return {operation, found == containers_.end() ? PodUid() : found->second.pod, id.value};
}

// Like a real id, it says nothing of age.
std::string FakeRuntime::NewId() {
  ++serial_;
  return fmt::format("{:016x}{:048}", serial_ * 0x9e3779b97f4a7c15, serial_);
}

FakeProcess FakeRuntime::NewProcess() { return {.pid = kFirstFakePid + static_cast<int>(++serial_), .alive = true}; }

std::string FakeRuntime::InfoOf(const std::string& id, int pid) const {
  if (verbose_info) return verbose_info(id);
  if (is_crio() && sandboxes_.contains(SandboxId(id))) return R"({"runtimeSpec":{}})";
  if (sandboxes_.contains(SandboxId(id)) && pid != 0) {
    const bool alive = sandboxes_.at(SandboxId(id)).process.alive;
    return fmt::format(R"({{"pid":{},"processStatus":"{}"}})", pid, alive ? "running" : "stopped");
  }
  return fmt::format(R"({{"pid":{}}})", pid);
}

std::string FakeRuntime::HolderOf(const std::string& name) const {
  const auto found = names_.find(name);
  return found == names_.end() ? "" : found->second;
}

void FakeRuntime::EndProcess(FakeProcess& process) {
  process.alive = false;
  for (const auto& watcher : std::exchange(process.watchers, {})) {
    if (const auto timer = watcher.lock()) timer->Start(0s);
  }
}

ProcessWatch FakeRuntime::Watch(int pid, std::string_view id, OnExit on_exit) {
  FakeProcess* process = nullptr;
  if (FakeContainer* container = Find(ContainerId(std::string(id)))) {
    process = &container->process;
  } else if (FakeSandbox* sandbox = Find(SandboxId(std::string(id)))) {
    process = &sandbox->process;
  }
  if (!has_pidfds || pid <= 0 || (process != nullptr && process->pid != pid)) return WatchUnavailable();
  if (process == nullptr || !process->alive) return ProcessGone();
  auto timer = std::make_shared<Timer>(loop_, [this, code = process->exit_code, on_exit = std::move(on_exit)] {
    on_exit(pidfds_give_exit_codes ? std::optional(*code) : std::nullopt);
  });
  process->watchers.push_back(timer);
  return Watching{std::move(timer), [this, container = ContainerId(std::string(id))](int number) {
                    FakeContainer* found = Find(container);
                    if (found != nullptr) found->process.signals.push_back(number);
                    return found != nullptr && found->process.alive;
                  }};
}

void FakeRuntime::Emit(const PodUid& pod, const std::string& id) {
  if (!has_events || !up_) return;
  for (const Duration delay : event_delays ? event_delays() : std::vector<Duration>{0s}) {
    work_.Spawn(Deliver(pod, ContainerId(id), delay));
  }
}

Task<> FakeRuntime::Deliver(PodUid pod, ContainerId id, Duration delay) {
  co_await Sleep(loop_, delay);
  events_.Send(pod, id);
}

Task<Status> FakeRuntime::WatchEvents(std::function<void(PodUid, ContainerId)> on_event) {
  const Status opened = co_await Answer<Status>({Operation::kWatchEvents}, [this] {
    return has_events || is_crio() ? Status() : Error{"unknown method GetContainerEvents", Code::kUnimplemented};
  });
  if (!opened || is_crio()) co_return opened;
  const Subscription listening = events_.Subscribe(std::move(on_event));
  if (up_) co_await went_down_.Wait();
  co_return RuntimeIsDown();
}

Task<Result<cri::Version>> FakeRuntime::Version() {
  return Answer<Result<cri::Version>>({Operation::kVersion}, [this] {
    return is_crio() ? cri::Version{"cri-o", "1.34.0"} : cri::Version{"fakecri", "1.0.0"};
  });
}

Task<Result<cri::RuntimeStatus>> FakeRuntime::RuntimeStatus(bool verbose) {
  return Answer<Result<cri::RuntimeStatus>>({Operation::kRuntimeStatus}, [this, verbose] {
    cri::RuntimeStatus status{.runtime_ready = true, .network_ready = network_ready, .handlers = handlers};
    if (!network_ready) status.network_problem = "NetworkPluginNotReady: cni plugin not initialized";
    if (!verbose) return status;
    json::object config{{"sandboxImage", sandbox_image}};
    if (shares_shims) {
      config["containerd"] = *ParseJson(R"({"defaultRuntimeName": "runc", "runtimes": {"runc":
          {"runtimeType": "io.containerd.runc.v2", "PodAnnotations": ["io.containerd.runc.v2.group"]}}})");
    }
    status.info["config"] = json::serialize(config);
    return status;
  });
}

Task<Result<CgroupDriver>> FakeRuntime::RuntimeConfig() {
  return Answer<Result<CgroupDriver>>({Operation::kRuntimeConfig}, [this]() -> Result<CgroupDriver> {
    if (is_crio()) return cgroup_driver.value_or(CgroupDriver::kCgroupfs);
    if (!cgroup_driver) return Error{"unknown method RuntimeConfig", Code::kUnimplemented};
    return *cgroup_driver;
  });
}

Task<Status> FakeRuntime::UpdatePodCidr(std::string cidr) {
  return Answer<Status>({Operation::kUpdatePodCidr}, [this, cidr] {
    pod_cidr_ = cidr;
    return Status();
  });
}

cri::Image& FakeRuntime::AddImage(std::string_view name) {
  const std::string canonical = CanonicalOrAsGiven(name);
  const auto names = canonical.find('@') == std::string::npos ? &cri::Image::tags : &cri::Image::digests;
  if (const cri::Image* old = FindImage(canonical)) {
    cri::Image& former = images_[old->id];
    std::erase(former.*names, canonical);
    // CRI-O derives the digests that it lists from the names that an image still has.
    if (is_crio() && former.tags.empty()) {
      for (const std::string& digest : std::exchange(former.digests, {})) image_ids_.erase(digest);
    }
  }
  const std::string id = "sha256:" + NewId();
  image_ids_[canonical] = id;
  cri::Image& image = images_[id] = {.id = id, .size_bytes = 1 << 20};
  (image.*names).push_back(canonical);
  if (is_crio() && image.digests.empty()) {
    image.digests.push_back(canonical.substr(0, canonical.rfind(':')) + "@sha256:" + NewId());
    image_ids_[image.digests.front()] = id;
  }
  return image;
}

void FakeRuntime::DropImage(const std::string& name_or_id) {
  const cri::Image* image = FindImage(name_or_id);
  if (image == nullptr) return;
  const std::string id = image->id;
  std::erase_if(image_ids_, [&](const auto& entry) { return entry.second == id; });
  images_.erase(id);
}

const cri::Image* FakeRuntime::FindImage(const std::string& name_or_id) const {
  if (const auto found = images_.find(name_or_id); found != images_.end()) return &found->second;
  const auto named = image_ids_.find(CanonicalOrAsGiven(name_or_id));
  return named == image_ids_.end() ? nullptr : &images_.at(named->second);
}

Task<Result<cri::Image>> FakeRuntime::ImageStatus(std::string image) {
  return Answer<Result<cri::Image>>({Operation::kImageStatus, {}, image}, [this, image]() -> Result<cri::Image> {
    if (const cri::Image* found = FindImage(image)) return *found;
    return Error{fmt::format("image \"{}\" is not present", image), Code::kNotFound};
  });
}

Task<Result<std::vector<cri::Image>>> FakeRuntime::ListImages() {
  return Answer<Result<std::vector<cri::Image>>>({Operation::kListImages}, [this] {
    std::vector<cri::Image> list;
    list.reserve(images_.size());
    for (const auto& [id, image] : images_) list.push_back(image);
    return list;
  });
}

Task<Result<std::string>> FakeRuntime::PullImage(std::string image, std::optional<cri::Credentials> credentials,
                                                 std::optional<cri::SandboxConfig> sandbox_config) {
  FakeCall call{Operation::kPullImage, sandbox_config ? sandbox_config->metadata.uid : PodUid(), image};
  return Answer<Result<std::string>>(std::move(call), [this, image, credentials]() -> Result<std::string> {
    if (const Status allowed = registry ? registry(image, credentials) : Status(); !allowed) return allowed.error();
    const cri::Image* present = FindImage(image);
    return present != nullptr ? present->id : AddImage(image).id;
  });
}

Task<Status> FakeRuntime::RemoveImage(std::string image) {
  return Answer<Status>({Operation::kRemoveImage, {}, image}, [this, image]() -> Status {
    const cri::Image* found = FindImage(image);
    const auto uses = [found](const auto& entry) { return entry.second.image_id == found->id; };
    if (is_crio() && found != nullptr && std::ranges::any_of(containers_, uses)) {
      return Error{"image is in use by a container"};
    }
    DropImage(image);
    return {};
  });
}

Task<Result<cri::ImageFilesystem>> FakeRuntime::ImageFilesystem() {
  return Answer<Result<cri::ImageFilesystem>>({Operation::kImageFilesystem}, [this] {
    cri::ImageFilesystem filesystem{.mountpoint = image_mountpoint};
    for (const auto& [id, image] : images_) filesystem.used_bytes += image.size_bytes;
    return filesystem;
  });
}

}  // namespace podloop
