// Releases of an app whose Service has lost a port or an address.

#include <fmt/format.h>

#include "test/agent/apps/rig.h"

namespace podloop {
namespace {

Chart WithService(int mark, std::string_view name, std::string_view fields) {
  return {.parts = {Web(mark)},
          .more_objects = fmt::format(
              "{{apiVersion: v1, kind: Service, metadata: {{name: {}}}, spec: {{selector: {{app: web}}, {}}}}}\n", name,
              fields)};
}

// The fields of a Service that asks for something which only one can have, and of one that asks for another such.
auto ExclusiveFields() {
  return Catch::Generators::table<std::string, std::string>({
      {"type: LoadBalancer, ports: [{port: 8080}]", "type: LoadBalancer, ports: [{port: 8081}]"},
      {"type: NodePort, ports: [{port: 80, nodePort: 30001}]", "type: NodePort, ports: [{port: 80, nodePort: 30002}]"},
      {"clusterIP: 10.96.0.5, ports: [{port: 80}]", "clusterIP: 10.96.0.6, ports: [{port: 80}]"},
  });
}

// App blog passes the gate with such a Service, and gets it once its hook has run. It came first, so it wins.
void StartRival(AppsRig& rig, std::string_view fields) {
  Chart blog = WithService(1, "rival", fields);
  blog.ns = "blog";
  rig.Release({.parts = blog.parts, .ns = blog.ns}, 30s, "blog");
  blog.parts.push_back(Work("pre-upgrade"));
  blog.parts.back().command = "serve";
  rig.Release(blog, 30s, "blog");
  REQUIRE(rig.Report("blog").state == AppReport::State::kHooks);
}

void FinishRivalsHook(AppsRig& rig) {
  for (const FakeContainer* container : rig.Alive()) {
    if (rig.processes.at(container->id).part == "job") rig.runtime.ExitContainer(container->id, 0);
  }
  rig.loop.RunFor(30s);
}

}  // namespace

TEST_CASE_METHOD(AppsRig, "a clash that a release does not cause does not hold it up") {
  const auto [taken, free] = GENERATE(ExclusiveFields());
  const std::string edit = GENERATE("drop", "change", "keep");
  CAPTURE(taken, edit);
  StartRival(*this, taken);
  Release(WithService(1, "door", taken));
  FinishRivalsHook(*this);
  REQUIRE(Report().state == State::kDegraded);
  Steps();
  Release(edit == "drop" ? Chart{{Web(2)}} : WithService(2, "door", edit == "keep" ? taken : free));
  CHECK(Steps() == "+web:2 -web:1");
  CHECK(Report().revisions.at(1).outcome == Outcome::kReady);
  CHECK(Report().state == (edit == "keep" ? State::kDegraded : State::kReady));
}

TEST_CASE_METHOD(AppsRig, "a release goes back if its own new Service loses to another app's") {
  const auto [taken, free] = GENERATE(ExclusiveFields());
  CAPTURE(taken);
  StartRival(*this, taken);
  Release(WithService(1, "door", free));
  Chart slow = WithService(2, "door", taken);
  slow.parts[0].min_ready_seconds = 20;
  Release(slow, 5s);
  FinishRivalsHook(*this);
  loop.RunFor(2min);
  CHECK_THAT(Report().revisions.at(1).cause, Contains("did not work within 1m") && Contains("of app blog"));
  CHECK(Report().running == 1);
  CHECK(Report().state == State::kReady);
}

TEST_CASE_METHOD(AppsRig, "a renamed Service takes over its port or address") {
  const std::string fields = std::get<0>(GENERATE(ExclusiveFields()));
  CAPTURE(fields);
  Release(WithService(1, "door", fields));
  Release(WithService(2, "gate", fields));
  CHECK(Report().running == 2);
  CHECK(Report().state == State::kReady);
}

}  // namespace podloop
