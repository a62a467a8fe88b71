#pragma once

#include <algorithm>
#include <filesystem>

#include "agent/apps/folder/app_folder.h"
#include "test/support/pods/fixtures.h"
#include "test/support/real_loop.h"
#include "test/support/samples.h"
#include "test/support/temp_folder.h"

namespace podloop {

namespace fs = std::filesystem;
using Names = std::set<std::string>;

inline std::string MapNamed(std::string_view name) {
  return fmt::format("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {}}}\n", name);
}

// The loop stands still while a test changes files, so no step depends on how fast the machine is.
struct Followed : AppSink {
  void Put(const std::string& name, AppReading reading) override {
    puts[name].push_back(reading.app ? fmt::format("{} objects", reading.app->data.size())
                                     : Describe(reading.problems.at(0)));
  }
  void Listed(const Names& names) override { listings.push_back(names); }
  void SetProblem(std::string text) override { problem = std::move(text); }

  void Start() {
    folder.reset();
    Await(loop, checkpoints->FlushAll());
    checkpoints.emplace(loop, disk);
    listings.clear();
    problem.clear();
    folder.emplace(loop, settings, *checkpoints, *this, periods);
  }
  void StartWithShop() {
    Add("apps/shop/a.yaml");
    Start();
    REQUIRE(Lists({"shop"}));
    REQUIRE(Shows("1 objects"));
  }
  void Add(const std::string& path) const { temp.Write(path, MapNamed(fs::path(path).stem().native())); }
  bool Lists(const Names& names) {
    return RunUntil(loop, [&] { return !listings.empty() && listings.back() == names; });
  }
  bool Shows(std::string_view text, const std::string& app = "shop") {
    return RunUntil(loop, [&] { return !puts[app].empty() && puts[app].back().find(text) != std::string::npos; });
  }
  // Long enough for what must not happen.
  void Rest() { Await(loop, Sleep(loop, 10 * periods.quiet)); }
  void Rescan(const std::string& name) { Await(loop, folder->Rescan(name)); }
  bool AlwaysListed() const {
    return std::ranges::all_of(listings, [](const Names& names) { return names.contains("shop"); });
  }

  TempFolder temp;
  SourceSettings settings{.file_check_frequency = 1h, .apps_dir = temp / "apps"};
  AppFolderPeriods periods{.quiet = 20ms, .grace = 60ms, .patience = 1h};
  std::map<std::string, Strings> puts;
  std::vector<Names> listings;
  std::string problem;
  UvLoop loop;
  std::shared_ptr<MemoryDisk> disk = std::make_shared<MemoryDisk>();
  std::optional<Checkpoints> checkpoints{std::in_place, loop, disk};
  std::optional<AppFolder> folder;
};

}  // namespace podloop
