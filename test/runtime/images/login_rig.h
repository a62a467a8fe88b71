#pragma once

#include "runtime/images/credential_providers.h"
#include "runtime/images/image_guard.h"
#include "runtime/images/image_puller.h"
#include "test/fakecri/fake_runtime.h"
#include "test/support/catch.h"
#include "test/support/memory_disk.h"
#include "test/support/sim_loop.h"

namespace podloop {

// A cluster's pod, as far as pulls care.
struct Tenant {
  std::string image = "r.test/team/app:1";
  std::string ns = "a";
  std::vector<std::string> secrets{};
  std::string account{};
  PullPolicy policy = PullPolicy::kIfNotPresent;
  Source source = Source::kApi;
};

// A node whose registry lets anyone have what is not under /team/, and that only with the password.
struct LoginRig : References {
  static constexpr std::string_view kPassword = "open-sesame";

  // An agent's life.
  struct Agent {
    explicit Agent(LoginRig& rig)
        : guard(rig.loop, rig.settings, rig.disk),
          providers(rig.loop, rig.settings.credential_providers, std::bind_front(&LoginRig::RunProvider, &rig)),
          puller(rig.loop, rig.settings, "", rig.recorder, &guard, &providers) {}
    ImageGuard guard;
    CredentialProviders providers;
    ImagePuller puller;
    TaskGroup pulls;
  };

  LoginRig() {
    runtime.registry = [this](const std::string& image, const std::optional<cri::Credentials>& login) -> Status {
      tried.push_back(login ? login->username : "nobody");
      if (offline) return Error{"no route to host"};
      const bool allowed = image.find("/team/") == std::string::npos || (login && login->password == kPassword);
      if (!allowed) return Error{"401 Unauthorized" + (login ? " for " + login->password : "")};
      if (runtime.FindImage(image) == nullptr) AddPulled(image);
      return {};
    };
    Boot();
  }

  // As after SIGKILL.
  void Boot() {
    agent.reset();
    loop.DropBlockingWork();
    agent.emplace(*this);
  }
  cri::Image& AddPulled(const std::string& name) {
    cri::Image& image = runtime.AddImage(name);
    image.digests = {ParseImageName(name)->Repository() + "@sha256:" + std::string(64, 'd')};
    return image;
  }
  void PutSecret(const std::string& name, const std::string& user, std::string_view password = kPassword,
                 const std::string& uid = "") {
    const json::object auths{{"r.test", json::object{{"username", user}, {"password", password}}}};
    secrets[name] = {.type = "kubernetes.io/dockerconfigjson",
                     .data = {{".dockerconfigjson", json::serialize(json::object{{"auths", auths}})}},
                     .uid = uid.empty() ? "uid-" + name : uid};
  }
  PodPtr PodOf(const Tenant& tenant) {
    Pod pod{.uid = PodUid("pod-" + std::to_string(++pods))};
    pod.ns = tenant.ns;
    pod.source = tenant.source;
    pod.spec.containers = {{.name = "app", .image = tenant.image, .pull_policy = tenant.policy}};
    pod.spec.image_pull_secrets = tenant.secrets;
    pod.spec.service_account = tenant.account;
    return std::make_shared<Pod>(std::move(pod));
  }
  // For a new pod: "ok", or its waiting reason and message.
  std::string Ensure(const Tenant& tenant) {
    const std::shared_ptr<std::string> outcome = Begin(tenant);
    REQUIRE(loop.RunUntil([&] { return !outcome->empty(); }));
    return *outcome;
  }
  bool Gets(const Tenant& tenant) { return Ensure(tenant) == "ok"; }
  // The same, which is empty meanwhile.
  std::shared_ptr<std::string> Begin(const Tenant& tenant) {
    auto outcome = std::make_shared<std::string>();
    agent->pulls.Spawn(Pull(PodOf(tenant), outcome));
    return outcome;
  }
  Task<> Pull(PodPtr pod, std::shared_ptr<std::string> outcome) {
    const Result<cri::Image> image =
        co_await agent->puller.Ensure(runtime, *this, pod, ImagesOf(pod->spec).front(), std::nullopt);
    *outcome = image ? "ok" : std::string(Name(image.error().reason)) + ": " + image.error().message;
  }
  Task<Result<CommandExit>> RunProvider(Command command) {
    commands.push_back(command);
    const std::string& program = command.arguments.at(0);
    if (hanging.contains(program)) {
      co_await Sleep(loop, command.timeout);
      co_return Error{"it did not end in " + FormatDuration(command.timeout), Code::kTimeout};
    }
    co_await Sleep(loop, 1s);
    co_return exits.at(program);
  }

  Task<Result<DataPtr>> Data(PodPtr /*pod*/, DataKind /*kind*/, std::string name) override {
    if (!secrets.contains(name)) co_return Error{"not found", Code::kNotFound};
    co_return std::make_shared<const DataObject>(secrets[name]);
  }
  Task<Result<std::string>> Token(PodPtr pod, TokenProjection token) override {
    co_return "token-for-" + token.audience + "-of-" + pod->uid.value;
  }
  Task<Result<ServiceAccount>> Account(PodPtr /*pod*/) override { co_return account; }
  Task<Result<BoundVolume>> Claim(PodPtr /*pod*/, ClaimVolume /*claim*/) override { co_return Error{}; }
  Task<Result<StringMap>> ServiceVariables(PodPtr /*pod*/) override { co_return Error{}; }
  Task<Result<std::string>> RuntimeHandler(PodPtr /*pod*/) override { co_return Error{}; }

  SimLoop loop;
  FakeRuntime runtime{loop};
  Recorder recorder;
  ImageSettings settings{.pulls_per_second = 0};
  std::shared_ptr<MemoryDisk> disk = std::make_shared<MemoryDisk>();
  bool offline = false;
  std::vector<std::string> tried;  // The user of each pull.
  std::map<std::string, DataObject> secrets;
  ServiceAccount account{"account-1", {}};
  std::map<std::string, CommandExit> exits;  // By provider.
  std::set<std::string> hanging;
  std::vector<Command> commands;
  int pods = 0;
  std::optional<Agent> agent;
};

}  // namespace podloop
