#pragma once

#include <filesystem>

#include "agent/sources/file_source.h"
#include "test/agent/sources/fixtures.h"
#include "test/support/catch.h"
#include "test/support/real_loop.h"
#include "test/support/temp_folder.h"

namespace podloop {

// The periodic rescan is an hour away, so whatever happens here is due to events.
struct Watched {
  void Start(std::string_view path = "pods") {
    source.emplace(loop, SourceSettings{.static_pod_path = temp / path, .file_check_frequency = 1h}, rig->store,
                   append_pause);
    REQUIRE(RunUntil(loop, [&] { return rig->sink.complete.has_value(); }));
  }
  void Stop() {
    Await(loop, rig->checkpoints.FlushAll());
    source.reset();
    rig.reset();
    rig = std::make_unique<StoreRig>(loop, disk);
  }
  void Place(std::string_view name, std::string_view text) {
    std::filesystem::rename(temp.Write("draft", text), temp / name);
  }
  void Relink(std::string_view name, std::string_view target) {
    std::filesystem::create_symlink(target, temp / "draft");
    std::filesystem::rename(temp / "draft", temp / name);
  }
  void Expect(std::string_view steps) {
    RunUntil(loop, [&] { return rig->sink.Steps() == steps; }, 20s);
    REQUIRE(rig->sink.Steps() == steps);
    rig->sink.steps.clear();
  }
  void ExpectState(std::string_view name, FileState state) {
    REQUIRE(RunUntil(loop, [&] { return rig->File(name).state == state; }));
  }
  void ExpectNothing() {
    Await(loop, source->Rescan());
    Await(loop, Sleep(loop, kSettleTime + 100ms));
    Await(loop, source->Rescan());
    CHECK(rig->sink.Steps().empty());
  }
  void StartWithWeb() {
    temp.Write("pods/web.yaml", PodText("web"));
    Start();
    Expect("+web:v1");
  }

  Duration append_pause = 1h;
  TempFolder temp;
  UvLoop loop;
  std::shared_ptr<MemoryDisk> disk = std::make_shared<MemoryDisk>();
  std::unique_ptr<StoreRig> rig = std::make_unique<StoreRig>(loop, disk);
  std::optional<FileSource> source;
};

}  // namespace podloop
