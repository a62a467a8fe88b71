// The registry on real sockets, inotify and gRPC.

#include <filesystem>

#include "agent/plugins/registry/methods.h"
#include "agent/plugins/registry/plugin_registry.h"
#include "agent/plugins/registry/socket_watch.h"
#include "base/rpc/server.h"
#include "test/agent/plugins/registry/noting_handler.h"
#include "test/support/real_loop.h"
#include "test/support/temp_folder.h"

namespace podloop {
namespace {

class AnnouncedPlugin {
 public:
  AnnouncedPlugin(UvLoop& loop, const std::string& socket, std::string endpoint) : endpoint_(std::move(endpoint)) {
    rpc::Service service;
    service.Add(registration::kGetInfo, std::bind_front(&AnnouncedPlugin::GetInfo, this));
    service.Add(registration::kNotify, std::bind_front(&AnnouncedPlugin::Notify, this));
    auto server = rpc::Server::Listen(loop, socket, std::move(service));
    REQUIRE(server);
    server_ = std::move(*server);
  }

  int registrations = 0;

 private:
  Task<rpc::Answer<registration::Info>> GetInfo(const rpc::Empty& /*request*/) {
    registration::Info info;
    info.set_type("DRAPlugin");
    info.set_name("gear");
    info.set_endpoint(endpoint_);
    info.add_versions("v1.DRAPlugin");
    ++asked_;
    co_return info;
  }
  Task<rpc::Answer<rpc::Empty>> Notify(const registration::Verdict& verdict) {
    CHECK(asked_-- == 1);
    CHECK(verdict.registered());
    CHECK(verdict.error().empty());
    ++registrations;
    co_return rpc::Empty();
  }

  std::string endpoint_;
  int asked_ = 0;
  std::unique_ptr<rpc::Server> server_;
};

struct WatchedFolder {
  WatchedFolder() {
    registry.AddHandler(kDraPluginType, handler);
    REQUIRE(MakeFolders(folder, 0750));
  }
  void Watch() { watch.emplace(loop, folder, std::bind_front(&PluginRegistry::Follow, &registry)); }
  bool Registers(const AnnouncedPlugin& plugin) {
    const auto settled = [&] { return std::ranges::count(registry.Report(), true, &PluginReport::registered) > 0; };
    return RunUntil(loop, [&] { return plugin.registrations == 1 && settled(); });
  }
  bool Hears(const std::string& note) {
    return RunUntil(loop, [&] { return std::ranges::count(handler.notes, note) > 0; });
  }

  TempFolder root;
  std::string folder = root / "registry";
  UvLoop loop;
  NotingHandler handler{loop};
  PluginRegistry registry{loop, GrpcRegistrars(loop)};
  std::optional<SocketWatch> watch;
};

TEST_CASE_METHOD(WatchedFolder, "only sockets with no dot in front are plugins, at any depth") {
  root.Write("registry/file.sock", "");
  const AnnouncedPlugin hidden(loop, folder + "/.hidden.sock", "hidden");
  const AnnouncedPlugin below_hidden(loop, folder + "/.folder/a.sock", "hidden");
  const AnnouncedPlugin early(loop, folder + "/a/early.sock", "");
  std::filesystem::create_directory_symlink(folder, folder + "/loop");
  Watch();
  REQUIRE(Registers(early));
  CHECK(handler.notes == std::vector{"+" + folder + "/a/early.sock"});

  const AnnouncedPlugin late(loop, folder + "/b/c/late.sock", "late");
  REQUIRE(Registers(late));
  REQUIRE(registry.Report().size() == 2);
  CHECK(registry.Report()[1].versions == std::vector<std::string>{"v1.DRAPlugin"});
  std::filesystem::rename(folder + "/a", root / "elsewhere");
  CHECK(Hears("-" + folder + "/a/early.sock>late"));
}

TEST_CASE_METHOD(WatchedFolder, "a plugin that restarts over its old socket is registered again") {
  Watch();
  std::optional<AnnouncedPlugin> plugin(std::in_place, loop, folder + "/a.sock", "first");
  REQUIRE(Registers(*plugin));
  plugin.reset();
  const AnnouncedPlugin draft(loop, folder + "/.draft", "second");
  std::filesystem::rename(folder + "/.draft", folder + "/a.sock");
  REQUIRE(Registers(draft));
  CHECK(handler.notes == std::vector<std::string>{"+first", "-first>", "+second"});
}

TEST_CASE_METHOD(WatchedFolder, "a socket that never answers holds up no other, and is left in place") {
  const Result<Listener> mute = ListenUnix(folder + "/a.sock");
  REQUIRE(mute);
  REQUIRE(ListenUnix(folder + "/b.sock"));
  const AnnouncedPlugin plugin(loop, folder + "/c.sock", "c");
  Watch();
  REQUIRE(Registers(plugin));
  REQUIRE(RunUntil(loop, [&] { return registry.Report().at(1).failures > 0; }));
  CHECK_THAT(registry.Report()[1].error, StartsWith("GetInfo: connect to " + folder + "/b.sock"));
  CHECK_FALSE(registry.Report()[0].registered);
  CHECK(PathExists(folder + "/b.sock"));
}

TEST_CASE_METHOD(WatchedFolder, "the folder may be removed and made again") {
  const AnnouncedPlugin first(loop, folder + "/a.sock", "first");
  Watch();
  REQUIRE(Registers(first));
  std::filesystem::remove_all(folder);
  REQUIRE(Hears("-first>"));
  const AnnouncedPlugin second(loop, folder + "/a.sock", "second");
  CHECK(Registers(second));
}

}  // namespace
}  // namespace podloop
