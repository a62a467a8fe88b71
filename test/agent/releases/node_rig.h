#pragma once

#include <fmt/format.h>

#include "agent/releases/releases.h"
#include "agent/releases/static_references.h"
#include "api/pod_facts.h"
#include "base/text.h"
#include "test/simnode/sim_node.h"
#include "test/support/catch.h"
#include "test/support/pods/pods.h"

namespace podloop {

// A pod whose container is Ready unless its command, or a value that it reads, is "bad". "done" exits with 0.
struct TillPod {
  std::string command = "one";
  std::string container{};
  std::string spec{};
  std::string annotations = "podloop.io/revert-after: 60s";
  std::string name = "till";
  std::string probe = "readinessProbe: {tcpSocket: {port: 80}, periodSeconds: 1},";

  PodPtr Make(Source source = Source::kFile) const {
    return PodFromYaml(fmt::format("{{apiVersion: v1, kind: Pod, metadata: {{name: {}, annotations: {{{}}}}},\n"
                                   " spec: {{containers: [{{name: app, image: 'app:1', command: [{}], {} {}}}], {}}}}}",
                                   name, annotations, command, probe, container, spec),
                       source);
  }
};

// The release stage in front of the real loop, on a simulated machine. The test plays the manifest source.
class ReleaseNode : public SimNode, public References {
 public:
  ReleaseNode() {
    sources = {Source::kFile, Source::kHttp};
    runtime.behaviour = [this](const FakeContainer& container) { return NoteStart(container); };
    prober.passes = [this](const ProbeRequest& request, ProbeKind, bool) { return !bad_.contains(request.id); };
    keep_evidence = [this](PodPtr pod, Instance instance) { return releases->Keep(pod, std::move(instance)); };
    events_ = recorder.Subscribe([this](const Pod*, const Event& event) { ++events[event.reason]; });
    Boot();
  }
  ReleaseNode(const ReleaseNode&) = delete;
  ReleaseNode& operator=(const ReleaseNode&) = delete;
  ~ReleaseNode() override { Halt(); }

  void Write(const std::vector<TillPod>& manifests, Duration then = 10s) {
    pods.clear();
    for (const TillPod& manifest : manifests) pods.push_back(manifest.Make(source));
    if (releases) releases->Replace(source, pods, true);
    loop.RunFor(then);
  }
  void Release(const TillPod& manifest, Duration then = 10s) { Write({manifest}, then); }
  // Each object has the one key "a". No value removes it.
  void Set(DataKind kind, const std::string& name, std::optional<std::string> value) {
    files.erase({kind, name});
    if (value)
      files[{kind, name}] = std::make_shared<DataObject>(DataObject{kind, "default", name, "", {{"a", *value}}});
    if (releases) releases->DataChanged("default", {kind, name});
  }

  void Halt() {
    releases.reset();
    KillAgent();
  }
  void Boot() {
    StartAgent();
    releases.emplace(ReleaseParts{loop, agent->checkpoints, recorder, agent->core.sink(), agent->core, agent->statuses,
                                  *this, Host(), sources},
                     1 << 20);
    for (const Source each : sources) releases->Replace(each, each == source ? pods : std::vector<PodPtr>(), true);
  }
  void PowerCut(Duration then = 10s) {
    Halt();
    Reboot();
    Boot();
    loop.RunFor(then);
  }

  // What the running revision would be given if it asked now.
  std::string Reads(DataKind kind, const std::string& name) {
    StaticReferences view({{source, this}}, std::bind_front(&Releases::CopyToServe, &*releases));
    const auto object = loop.Await(view.Data(Report().running, kind, name));
    return object ? (*object)->data.at("a") : "absent";
  }
  // The starts since the last call, each as its command and the values that it read.
  std::string Starts() { return Join(std::exchange(starts_, {}), " "); }
  ReleaseReport Report(const std::string& name = "till") const { return releases->Report("default/" + name).value(); }
  bool IsReady(const std::string& name = "till") const {
    const StatusManager::Entry* entry = agent->statuses.Find(Report(name).running->uid);
    return entry != nullptr && entry->status.IsReady();
  }
  bool DiskHoldsSecret(std::string_view value) const {
    const auto holds = [&](const auto& file) { return file.second.find(EncodeBase64(value)) != std::string::npos; };
    return std::ranges::any_of(disk->files, holds);
  }

  Source source = Source::kFile;
  std::vector<PodPtr> pods;
  DataSet files;
  std::set<std::string> leaving;
  bool being_written = false;
  Duration stop_delay{};
  std::map<std::string, int> events;
  std::optional<Releases> releases;

 private:
  FakeBehaviour NoteStart(const FakeContainer& container) {
    const std::string& command = container.config.command.at(0);
    std::vector<std::string> words{command};
    if (const std::optional<PodView> view = releases ? agent->core.Find(container.pod) : std::nullopt) {
      for (const DataName& name : DataNamesOf(view->pod->spec)) {
        const DataPtr object = releases->CopyToServe(*view->pod, name).value_or(FindIn(files, name));
        words.push_back(object ? object->data.at("a") : "absent");
      }
    }
    if (std::ranges::count(words, "bad") > 0) bad_.insert(container.id);
    starts_.push_back(Join(words, ":"));
    return {.exit_after = command == "done" ? std::optional<Duration>(1s) : std::nullopt, .stop_delay = stop_delay};
  }

  ReleaseHost Host() {
    return {
        .image_id = [this](std::string image) { return ImageId(std::move(image)); },
        .ensure_image = [](const PodPtr&, const ImageUse&) { return Give(Status()); },
        .forget_pulls = [](const PodUid&) {},
        .check_host_paths =
            [](const PodPtr& pod) { return Give(pod->spec.hostname == "blocked" ? Error{"no such path"} : Status()); },
        .last_log = [](auto&&...) { return Give(std::string()); },
        .judge_edits = std::bind_front(&Core::JudgeEdits, &agent->core),
        .runtime_status = [this] { return agent->runtime.RuntimeStatus(/*verbose=*/false); },
        .is_leaving = [this](const Pod&, DataKind, const std::string& name) { return leaving.contains(name); },
        .is_being_written = [this](const Pod&) { return being_written; },
    };
  }
  template <class T>
  static Task<T> Give(T value) {
    co_return value;
  }
  Task<Result<std::string>> ImageId(std::string name) {
    const auto image = co_await agent->runtime.ImageStatus(std::move(name));
    if (!image) co_return image.error();
    co_return image->id;
  }

  Task<Result<DataPtr>> Data(PodPtr /*pod*/, DataKind kind, std::string name) override {
    if (DataPtr object = FindIn(files, {kind, name})) co_return object;
    co_return NotFound({kind, name});
  }
  Task<Result<BoundVolume>> Claim(PodPtr /*pod*/, ClaimVolume /*claim*/) override { co_return Error(); }
  Task<Result<StringMap>> ServiceVariables(PodPtr /*pod*/) override { co_return Error(); }

  std::vector<std::string> starts_;
  std::set<ContainerId> bad_;
  Subscription events_;
};

inline constexpr DataKind kConfigMap = DataKind::kConfigMap;
inline constexpr DataKind kSecret = DataKind::kSecret;
inline constexpr const char* kOnConfigChange =
    "podloop.io/revert-after: 60s, podloop.io/restart-on-config-change: 'true'";

inline std::string UsesEnv(DataKind kind, std::string_view name) {
  return fmt::format("envFrom: [{{{}: {{name: {}}}}}]", kind == kSecret ? "secretRef" : "configMapRef", name);
}

}  // namespace podloop
