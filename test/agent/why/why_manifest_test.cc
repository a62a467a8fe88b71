#include "test/agent/why/scene.h"

namespace podloop::debug {
namespace {

// clang-format off
TEST_CASE("why a pod is absent") {
  CheckRows({
      {"NotFound", kBad, {"web is an app: `podloopctl apps web`"}, [](Scene& s) { s.node.apps = {"web"}; }},
      {"NotFound", kBad, {"Did you mean shop/web-5d9f7-x2b4c?"}, [](Scene& s) { s.node.pod_names = {"shop/web-5d9f7-x2b4c"}; }},
      {"Removed", kDone, {"the app shop no longer asks for it"},
       [](Scene& s) { s.facts.timeline.push_back({s.node.wall, s.node.wall, 1, {.app = "shop"}}); }},
      {"InvalidManifest", kBad, {"web.yaml has an error", "web.yaml:7: spec.containers[0].image: is required"},
       [](Scene& s) { s.File({.path = "/m/web.yaml", .state = FileState::kInvalid, .problems = {kTypo}}, false); }},
      {"InvalidManifest", kBad, {"all.yaml has an error"},
       [](Scene& s) { s.File({.path = "/m/all.yaml", .state = FileState::kInvalid, .problems = {kTypo}}, true); }},
      {"NotFound", kBad, {"it may be in a file with an error"},
       [](Scene& s) { s.File({.path = "/m/all.yaml", .state = FileState::kInvalid, .problems = {kTypo}}, false); }},
      {"FileSkipped", kBad, {"web.yaml.bak is not read", "backup file"},
       [](Scene& s) { s.File({"/m/web.yaml.bak", FileState::kSkipped, "backup file"}, false); }},
      {"FileBeingWritten", kBusy, {"open for writing"},
       [](Scene& s) { s.File({"/m/web.yaml", FileState::kWriting}, false); }},
      {"NotAPod", kBad, {"web is a Deployment"},
       [](Scene& s) { s.File({.path = "/m/x", .skipped_objects = {{.kind = "Deployment", .name = "web"}}}, false); }},
      {"NotFound", kBad, {"web.yaml holds the pod default/shop"},
       [](Scene& s) { s.File({.path = "/m/web.yaml", .objects = {{"Pod", "default", "shop"}}}, false); }},
      {"NotFound", kBad, {"Did you mean webb?"}, [](Scene& s) { s.node.pod_names = {"default/db", "default/webb"}; }},
      {"NotFound", kBad, {"web in namespace shop?"}, [](Scene& s) { s.node.pod_names = {"default/webb", "shop/web"}; }},
      {"NotFound", kBad, {"set staticPodPath"}, [](Scene&) {}},
      {"SourceUnreadable", kBad, {"/m cannot be read", "I/O error"}, [](Scene& s) { s.node.sources = {{"/m", "I/O error"}}; }},
      {"ClusterUnreachable", kBad, {"https://api: refused"},
       [](Scene& s) { s.node.cluster = {.server = "https://api", .last_error = "refused"}; }},
      {"Observing", kBusy, {"asking the runtime"}, [](Scene& s) {
         s.File({.path = "/m/web.yaml"}, true);
         s.facts.release = {.state = ReleaseState::kRemoved};
       }},
      {"RuntimeDown", kBad, {"no socket"}, [](Scene& s) { s.File({.path = "/m/web.yaml"}, true); s.node.runtime.problem = "no socket"; }},
      {"LeftAlone", kBusy, {"another source"}, [](Scene& s) { s.node.leftovers = {{{}, "default/web", "another source"}}; }},
      {"Removed", kDone, {"exited 3", "goodbye", "podloopctl history web"}, [](Scene& s) {
         s.facts.release = {.state = ReleaseState::kRemoved};
         s.facts.evidence = {{.container = "app", .exit_code = 3, .log = "goodbye"}};
       }},
  });
}

TEST_CASE("why what runs is not what the file says") {
  using enum ReleaseState;
  CheckRows({
      {"InvalidManifest", kBad, {"last good version is kept", "web.yaml:7"},
       [](Scene& s) { s.Released(kCurrent); s.File({.path = "/m/web.yaml", .state = FileState::kLastGood, .problems = {kTypo}}, true); }},
      {"DuplicateManifest", kBad, {"a.yaml is used, and b.yaml is not"},
       [](Scene& s) { s.Released(kCurrent); s.File({.path = "/m/b.yaml", .objects = {{"Pod", "default", "web", 1, "/m/a.yaml"}}}, true); }},
      {"ReleaseChecking", kBusy, {"Revision 2"}, [](Scene& s) { s.Released(kChecking); }},
      {"ReleaseWaiting", kBad, {"Revision 2 waits", "image app:2", "Revision 1 keeps running"},
       [](Scene& s) { s.Released(kWaiting).waits_for = {Reason::kErrImagePull, "image app:2"}; }},
      {"OnTrial", kBusy, {"revision 1 comes back in 20s"}, [](Scene& s) { s.Released(kCurrent).reverts_in = 20s; }},
      {"RolledBack", kBad, {"was rolled back, so revision 1 runs"}, [](Scene& s) { s.Released(kRolledBack); }},
      {"RolledBack", kBad, {"not kept yet"}, [](Scene& s) {
         s.Released(kRolledBack);
         s.facts.release->wanted = s.facts.view->pod;
         s.facts.last_words["app"] = "not kept yet";
       }},
      {"Reverted", kBad, {"was reverted", "not ready in 5s", "exited 1", "cannot open the drawer"}, [](Scene& s) {
         s.Released(kRolledBack).revisions = {{.number = 2, .rejection = "not ready in 5s", .reverted = true}};
         s.facts.evidence = {{.revision = 1, .exit_code = 9, .log = "other"}, {.revision = 2, .exit_code = 137},
                             {.revision = 2, .exit_code = 1, .log = "cannot open the drawer"}};
       }},
      {"TagMoved", kBusy, {"app:1 now names another image", "runs aaa, and the tag names bbb"},
       [](Scene& s) { s.Released(kCurrent); s.facts.moved_tags = {{"app", "app:1", "sha256:aaa", "sha256:bbb"}}; }},
  });
}
// clang-format on

}  // namespace
}  // namespace podloop::debug
