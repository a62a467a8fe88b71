#include <filesystem>

#include "runtime/received_values.h"
#include "runtime/tracked_runtime.h"
#include "runtime/wording.h"
#include "test/fakecri/fake_runtime.h"
#include "test/support/catch.h"
#include "test/support/sim_loop.h"
#include "test/support/temp_folder.h"

namespace podloop {
namespace {

// A container that got a Secret as a variable and another as a file.
struct SecretHolder {
  SecretHolder() {
    folder.Write("..2026/token", "from-a-file\n");
    std::filesystem::create_symlink("..2026", folder / "..data");
    fake.verbose_info = [](auto) { return R"({"runtimeSpec": {"process": {"env": ["PW=hunter=2", "STAGE=task"]}}})"; };
    fake.behaviour = [](auto&) { return FakeBehaviour{.start_error = "exec: \"hunter=2\": not found"}; };
    sandbox = *loop.Await(fake.RunSandbox(sandbox_config));
    id = *loop.Await(fake.CreateContainer(sandbox, config, sandbox_config));
  }
  // Each is as new as a restarted agent's.
  TrackedRuntime View() { return {fake, tracker, pod}; }

  SimLoop loop;
  TempFolder folder;
  FakeRuntime fake{loop};
  const PodPtr pod = std::make_shared<Pod>(
      Pod{.uid = PodUid("u1"),
          .spec = {.containers = {{.name = "app",
                                   .env = {{"PW", KeyRef{{DataKind::kSecret}}}, {"STAGE", "task"}},
                                   .mounts = {{"keys", "/keys"}}}},
                   .volumes = {{"keys", FilesVolume{.sources = {DataProjection{{DataKind::kSecret}}}}}}}});
  const cri::SandboxConfig sandbox_config{.metadata = {"web", "default", pod->uid}};
  const cri::ContainerConfig config{.name = "app",
                                    .image_ref = fake.AddImage("app:1").id,
                                    .env = {{"PW", "hunter=2"}},
                                    .mounts = {{"/keys", folder.path()}}};
  SandboxId sandbox;
  ContainerId id;
  Recorder recorder;
  std::string timeline;
  Subscription recording = recorder.Subscribe([this](const Pod*, const Event& event) { timeline += event.message; });
  CallTracker tracker{loop, recorder, 2min};
};

TEST_CASE_METHOD(SecretHolder, "a failed start shows no value, and is still known for what it is") {
  CHECK_THAT(loop.Await(View().StartContainer(id)).error().message, Contains("exec: \"$(PW)\": not found"));
  CHECK_THAT(timeline, Contains("$(PW)") && !Contains("hunter"));
  const bool runtime_tells = GENERATE(true, false);
  if (!runtime_tells) fake.verbose_info = nullptr;
  const cri::ContainerStatus status = *loop.Await(View().ContainerStatus(id, /*verbose=*/false));
  CHECK_THAT(status.message, Contains(runtime_tells ? "$(PW)" : "<withheld>") && !Contains("hunter"));
  CHECK(cri::ExitKindOf(status) == ExitKind::kNeverBegan);
}

TEST_CASE_METHOD(SecretHolder, "a refused create or exec shows no value") {
  fake.fault = [](const FakeCall&) { return FakeFault{.error = Error{"bad \"hunter=2\"", Code::kInvalid}}; };
  CHECK(loop.Await(View().CreateContainer(sandbox, config, sandbox_config)).error() ==
        Error{"bad \"$(PW)\"", Code::kInvalid});
  CHECK_FALSE(loop.Await(View().ExecSync(id, {"hunter=2"}, 0s)));
  CHECK_THAT(timeline, EndsWith("failed: bad \"<hidden>\"") && !Contains("hunter"));
}

TEST_CASE_METHOD(SecretHolder, "a container's own words lose its variables and its mounted Secrets, or are withheld") {
  const Redaction said("hunter=2 or from-a-file");
  CHECK(loop.Await(View().Redact(id, said)) == "$(PW) or <hidden>");
  CHECK(loop.Await(View().Variables(id))->at("PW") == "hunter=2");
  fake.fault = [](const FakeCall&) { return FakeFault{.error = Error{"down", Code::kUnavailable}}; };
  CHECK(loop.Await(View().Redact(id, said)) == "<withheld>");
}

TEST_CASE_METHOD(SecretHolder, "words are withheld once the Secret that was mounted has changed or gone") {
  const auto shown = [&](Duration started_in) {
    Redaction said("from-a-file or from-before");
    const WallTime started_at = std::chrono::system_clock::now() + started_in;
    HideReceivedValues(*pod,
                       {.name = "app",
                        .started_at = started_at,
                        .mounts = config.mounts,
                        .info = R"({"runtimeSpec": {"process": {}}})"},
                       said);
    return said.Text();
  };
  CHECK(shown(1min) == "<hidden> or from-before");
  CHECK(shown(-1min) == "<withheld>");
  std::filesystem::remove(folder / "..data");
  CHECK(shown(1min) == "<withheld>");
}

TEST_CASE_METHOD(SecretHolder, "a failed pull shows no query of the registry's") {
  fake.fault = [](const FakeCall&) { return FakeFault{.error = Error{R"(Head "http://r/blob?sig=hush": EOF)"}}; };
  CHECK(loop.Await(View().PullImage("app:2", {}, {})).error().message == R"(Head "http://r/blob?<hidden>": EOF)");
}

}  // namespace
}  // namespace podloop
