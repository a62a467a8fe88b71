// Links: api_apps

#include "api/apps/app_pod.h"
#include "api/apps/read_app.h"
#include "api/schema/pod_codec.h"
#include "test/fuzz/fuzz.h"

void podloop::FuzzOne(std::string_view input) {
  // Nothing checks stored objects before they are read.
  std::ignore = LoadApp("app", input);
  const AppFile files[] = {{"f", std::string(input)}};
  const AppReading reading = ReadApp("app", files);
  Require(HasErrors(reading.problems) == !reading.app, "there is an app or an error");
  if (!reading.app) return;
  const Result<AppPtr> loaded = LoadApp("app", reading.app->objects);
  Require(loaded && (*loaded)->hash == reading.app->hash, "a stored app comes back the same");
  for (const Workload& workload : reading.app->workloads) {
    const PodPtr pod = MakeAppPod(workload, {.uid = PodUid("uid"), .name = "pod", .version = "v", .index = 0}, "node");
    Require(pod->unsupported.empty(), "an app's pod is not held back");
    const Result<PodPtr> again = LoadPod(StorePod(*pod));
    Require(again && EncodePod(**again) == EncodePod(*pod), "a stored pod comes back the same");
  }
}
