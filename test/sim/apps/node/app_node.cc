#include "test/sim/apps/node/app_node.h"

#include <fmt/format.h>

#include <ranges>

#include "api/pod_facts.h"

namespace podloop {
namespace {

template <class T>
Task<T> AtOnce(T value) {
  co_return value;
}

Task<Result<std::string>> LocalImageId(Runtime& runtime, std::string name) {
  const auto image = co_await runtime.ImageStatus(std::move(name));
  if (!image) co_return image.error();
  co_return image->id;
}

Task<Status> PullFor(AppNode::AppAgent& agent, PodPtr pod, ImageUse use) {
  const auto image = co_await agent.images.Ensure(agent.runtime, agent.apps.references(), pod, use, std::nullopt);
  co_return image ? Status() : image.error();
}

}  // namespace

std::string AppProcess::Version() const {
  std::string text = fmt::format("{}:{}", part, mark);
  for (const std::string& value : {mounts.config, mounts.secret}) {
    if (!value.empty()) text += ":" + value;
  }
  return text;
}

AppNode::AppAgent::AppAgent(AppNode& node)
    : checkpoints(node.loop, node.disk),
      calls(node.loop, node.recorder, RuntimeSettings().request_timeout),
      runtime(node.runtime, calls),
      monitor(node.loop, runtime),
      images(node.loop, {}, "", node.recorder),
      statuses(node.loop),
      services({node.loop, node.settings_, statuses, checkpoints, node.recorder, node.kernel,
                std::bind_front(&SimKernel::Nft, &node.kernel), [](auto&&...) {}}),
      apps(node.loop, checkpoints),
      core({.loop = node.loop,
            .runtime = node.runtime,
            .calls = calls,
            .monitor = monitor,
            .processes = node.runtime,
            .images = images,
            .host = node.host,
            .prober = node.prober,
            .status = statuses,
            .checkpoints = checkpoints,
            .recorder = node.recorder,
            .node = node.facts,
            .node_settings = node.node_settings,
            .sync = node.sync,
            .sources = {{Source::kApp, &apps.references()}},
            .doubts = {{Source::kApp, &apps.doubts()}},
            .withdraw = std::bind_front(&Services::Withdraw, &services)}) {}

AppNode::AppNode(uint64_t seed) : SimNode(seed) {
  settings_.sources.apps_dir = "/apps";
  settings_.sources.service_cidr = "10.96.0.0/16";
  host.set_up_by_drivers = std::bind_front(&AppNode::Mount, this);
  runtime.behaviour = std::bind_front(&AppNode::Behave, this);
  runtime.registry = [this](const std::string& image, const auto& /*credentials*/) {
    const auto is_it = [&](const std::string& missing) { return image.ends_with(missing); };
    return std::ranges::any_of(missing_images, is_it) ? Error{"manifest unknown", Code::kNotFound} : Status();
  };
  prober.passes = [this](const ProbeRequest& request, ProbeKind, bool alive) {
    return alive && processes.at(request.id).Serves();
  };
}

void AppNode::Boot() {
  live = std::make_unique<AppAgent>(*this);
  live->apps.Start({loop, recorder, *this, live->core, live->core.uid_holders(), live->statuses, live->services, claims,
                    Host(), facts.name, [](const PodUid&) { return "it is not ready"; },
                    [this] { return fmt::format("salt{}", ++salts_); }});
}

void AppNode::ReadFolder() {
  has_read_folder_ = true;
  for (const auto& [name, reading] : folders_) live->apps.Put(name, reading);
  List();
}

void AppNode::List() {
  const auto names = std::views::keys(folders_);
  if (has_read_folder_) live->apps.Listed({names.begin(), names.end()});
}

void AppNode::Halt() {
  has_read_folder_ = false;
  live.reset();
  KillAgent();
}

void AppNode::CutPower(bool wipe) {
  Halt();
  kernel.Reboot();
  Reboot(wipe);
}

void AppNode::Write(const std::string& app, const Chart& chart) {
  folders_[app] = chart.Read(app);
  if (has_read_folder_) live->apps.Put(app, folders_[app]);
  List();
}

void AppNode::Delete(const std::string& app) {
  folders_.erase(app);
  List();
}

std::vector<const FakeContainer*> AppNode::Alive() const {
  std::vector<const FakeContainer*> alive;
  for (const auto& [id, container] : runtime.containers()) {
    if (container.process.alive) alive.push_back(&container);
  }
  return alive;
}

void AppNode::Replace(Source source, std::vector<PodPtr> pods, bool complete) {
  if (on_wanted) on_wanted(pods);
  live->core.sink().Replace(source, std::move(pods), complete);
}

ReleaseHost AppNode::Host() {
  AppAgent& parts = *live;
  return {
      .image_id = [&parts](std::string image) { return LocalImageId(parts.runtime, std::move(image)); },
      .ensure_image = [&parts](PodPtr pod, ImageUse use) { return PullFor(parts, std::move(pod), std::move(use)); },
      .forget_pulls = [&parts](const PodUid& uid) { parts.images.Forget(uid); },
      .check_host_paths =
          [](const PodPtr& pod) { return AtOnce(pod->spec.hostname == "blocked" ? Error{"no such path"} : Status()); },
      .last_log = [](auto&&...) { return AtOnce(std::string("last words\n")); },
      .judge_edits = std::bind_front(&Core::JudgeEdits, &parts.core),
      .runtime_status = [&parts] { return parts.runtime.RuntimeStatus(/*verbose=*/false); }};
}

Task<Status> AppNode::Mount(PodPtr pod) {
  AppProcess::Mounts mounts;
  for (const DataName& name : DataOfContainers(pod->spec)) {
    const auto object = co_await live->apps.references().Data(pod, name.kind, name.name);
    if (!object) co_return object.error();
    (name.kind == DataKind::kSecret ? mounts.secret : mounts.config) = (*object)->data.at("a");
  }
  for (const Volume& volume : pod->spec.volumes) {
    const auto* claim = std::get_if<ClaimVolume>(&volume.source);
    if (claim == nullptr) continue;
    const auto bound = co_await live->apps.references().Claim(pod, *claim);
    if (!bound) co_return bound.error();
    mounts.claims.insert(pod->ns + "/" + claim->claim_name);
  }
  mounts_[pod->uid] = std::move(mounts);
  co_return {};
}

FakeBehaviour AppNode::Behave(const FakeContainer& container) {
  const cri::SandboxConfig& sandbox = runtime.sandboxes().at(container.sandbox).config;
  const std::string& workload = sandbox.annotations.at("podloop.io/workload");
  const std::vector<std::string>& command = container.config.command;
  const AppProcess& process = processes[container.id] = {.uid = container.pod,
                                                         .pod = sandbox.metadata.name,
                                                         .app = sandbox.annotations.at("podloop.io/app"),
                                                         .part = workload.substr(workload.find('/') + 1),
                                                         .command = command.at(0),
                                                         .mark = std::stoi(command.at(1)),
                                                         .mounts = mounts_.at(container.pod)};
  FakeBehaviour behaviour{.exit_code = process.Crashes() ? 1 : 0, .stop_exit_code = 143};
  if (process.Crashes() || process.command == "work") behaviour.exit_after = 1s;
  if (adjust_behaviour) adjust_behaviour(process, behaviour);
  return behaviour;
}

}  // namespace podloop
