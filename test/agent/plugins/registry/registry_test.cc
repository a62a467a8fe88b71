#include "agent/plugins/registry/plugin_registry.h"
#include "test/agent/plugins/registry/noting_handler.h"
#include "test/support/sim_loop.h"

namespace podloop {
namespace {

using Notes = std::vector<std::string>;

struct Script {
  Plugin info{.type = "CSIPlugin", .name = "disk"};
  bool dead = false;
  bool deaf = false;  // To the verdict.
  Notes verdicts;
  std::vector<TimePoint> asked;
};

class ScriptedRegistrar final : public Registrar {
 public:
  ScriptedRegistrar(Loop& loop, Script& script) : loop_(loop), script_(script) {}

  Task<Result<Plugin>> GetInfo() override {
    script_.asked.push_back(loop_.Now());
    if (script_.dead) co_return Error{"connection refused"};
    co_return script_.info;
  }
  Task<Status> NotifyRegistrationStatus(Status verdict) override {
    if (script_.deaf) co_return Error{"no answer"};
    script_.verdicts.push_back(verdict ? "ok" : verdict.error().message);
    co_return Status();
  }

 private:
  Loop& loop_;
  Script& script_;
};

struct Scripted {
  Scripted() { registry.AddHandler(kCsiPluginType, handler); }

  SimLoop loop;
  std::map<std::string, Script> scripts;
  NotingHandler handler{loop};
  PluginRegistry registry{
      loop, [this](const std::string& socket) { return std::make_unique<ScriptedRegistrar>(loop, scripts[socket]); }};
};

TEST_CASE_METHOD(Scripted, "a plugin that is replaced side by side is never without an instance") {
  registry.Follow({{"old", {}}});
  registry.Follow({{"old", {}}, {"new", {}}});
  SECTION("the old one goes") {
    registry.Follow({{"new", {}}});
    CHECK(handler.notes == Notes{"+old", "+new", "-old>new"});
  }
  SECTION("the new one goes, and then the old") {
    registry.Follow({{"old", {}}});
    registry.Follow({});
    CHECK(handler.notes == Notes{"+old", "+new", "-new>old", "-old>"});
  }
}

TEST_CASE_METHOD(Scripted, "another plugin is no successor") {
  scripts["b"].info.name = "tape";
  registry.Follow({{"a", {}}, {"b", {}}});
  registry.Follow({{"b", {}}});
  CHECK(handler.notes.back() == "-a>");
}

TEST_CASE_METHOD(Scripted, "a new socket at a known path is a new plugin") {
  registry.Follow({{"a", {.inode = 1}}});
  registry.Follow({{"a", {.inode = 1}}});
  registry.Follow({{"a", {.inode = 1, .made_at_ns = 5}}});
  CHECK(handler.notes == Notes{"+a", "-a>", "+a"});
  CHECK(scripts["a"].verdicts == Notes{"ok", "ok"});
}

TEST_CASE_METHOD(Scripted, "a hung registration holds up no other, and is undone when its socket goes") {
  handler.hanging = {"a"};
  registry.Follow({{"a", {}}, {"b", {}}});
  CHECK(scripts["b"].verdicts == Notes{"ok"});
  registry.Follow({{"a", {}}});
  registry.Follow({});
  CHECK(handler.notes == Notes{"+a", "+b", "-b>", "-a>"});
  CHECK(scripts["a"].verdicts.empty());
}

TEST_CASE_METHOD(Scripted, "a failed handshake is tried again with a back-off, for as long as the socket exists") {
  Script& script = scripts["a"];
  script.dead = true;
  registry.Follow({{"a", {}}});
  loop.RunFor(10min);
  CHECK(script.asked.at(1) - script.asked.at(0) == 500ms);
  CHECK(script.asked.at(2) - script.asked.at(1) == 1s);
  CHECK(script.asked.back() - script.asked.at(script.asked.size() - 2) == 122s);
  CHECK(registry.Report().at(0).error == "GetInfo: connection refused");
  CHECK(registry.Report().at(0).failures == std::ssize(script.asked));

  SECTION("until it works") {
    script.dead = false;
    loop.RunFor(122s);
    CHECK(registry.Report().at(0).registered);
    CHECK(registry.Report().at(0).error.empty());
  }
  SECTION("or the socket goes") {
    registry.Follow({});
    CHECK(handler.notes.empty());
  }
  CHECK_FALSE(loop.Step(loop.Now() + 24h));
}

TEST_CASE_METHOD(Scripted, "a plugin is told why it is refused") {
  struct Row {
    const char* type;
    const char* name;
    const char* refusal;
    const char* told;
    Notes notes;
  };
  const Row row = GENERATE(values<Row>({
      {"Toaster", "disk", "", "no handler for the plugin type \"Toaster\"; this node takes CSIPlugin", {}},
      {"CSIPlugin", "", "", "a plugin's name must have 1 to 317 bytes", {}},
      {"CSIPlugin", "disk", "too\nold", "too\\nold", {"+a", "-a>"}},
  }));
  scripts["a"].info = {.type = row.type, .name = row.name};
  handler.refusal = row.refusal;
  registry.Follow({{"a", {}}});
  CHECK(scripts["a"].verdicts == Notes{row.told});
  CHECK(handler.notes == row.notes);
  CHECK_FALSE(registry.Report().at(0).registered);
}

TEST_CASE_METHOD(Scripted, "a registration that the plugin does not hear of is undone") {
  scripts["a"].deaf = true;
  registry.Follow({{"a", {}}, {"b", {}}});
  CHECK(handler.notes == Notes{"+a", "-a>", "+b"});
  MetricsWriter writer;
  registry.WriteMetrics(writer);
  const std::string metrics = writer.Take();
  CHECK_THAT(metrics, Contains(R"({socket_path="a",state="desired_state_of_world"} 1)"));
  CHECK_THAT(metrics, !Contains(R"({socket_path="a",state="actual_state_of_world"})"));
  CHECK_THAT(metrics, Contains(R"({socket_path="b",state="actual_state_of_world"} 1)"));
  CHECK_THAT(metrics, Contains("podloop_plugin_registration_failures_total 1"));
}

}  // namespace
}  // namespace podloop
