#include "agent/resources/resize_rules.h"

#include "test/support/pods/fixtures.h"

namespace podloop {

TEST_CASE("a resize is infeasible where CPUs or memory are pinned, where swap would change, or by a gate") {
  struct Row {
    NodeSettings settings;
    const char* from;
    const char* to;
    const char* why;
  };
  const char* whole = "resources: {limits: {cpu: 1, memory: 1Mi}}";
  const char* burstable = "resources: {requests: {cpu: 1, memory: 1Mi}}";
  const Row row = GENERATE_COPY(values<Row>({
      {{}, whole, "resources: {limits: {cpu: 2, memory: 2Mi}}", ""},
      {{.static_cpu_policy = true}, whole, "resources: {limits: {cpu: 2, memory: 1Mi}}", "CPU Manager"},
      {{.static_cpu_policy = true}, whole, "resources: {limits: {cpu: 1, memory: 2Mi}}", ""},
      {{.static_cpu_policy = true}, burstable, "resources: {requests: {cpu: 2, memory: 1Mi}}", ""},
      {{.static_memory_policy = true}, whole, "resources: {limits: {cpu: 1, memory: 2Mi}}", "Memory Manager"},
      {{.limited_swap = true}, burstable, "resources: {requests: {cpu: 1, memory: 2Mi}}", "swap"},
      {{.limited_swap = true},
       burstable,
       "resources: {requests: {cpu: 1, memory: 2Mi}}, resizePolicy: [{resourceName: memory, restartPolicy: "
       "RestartContainer}]",
       ""},
      {{.disabled_features = {Feature::kResize}},
       burstable,
       "resources: {requests: {cpu: 2}}",
       "InPlacePodVerticalScaling"},
  }));
  INFO(row.to);
  Pod from = *PodWith(row.from);
  Pod to = *PodWith(row.to);
  from.source = to.source = Source::kApi;
  const std::string why = WhyNeverResized(from, to, row.settings);
  CHECK(why.empty() == std::string_view(row.why).empty());
  CHECK_THAT(why, Contains(row.why));
}

}  // namespace podloop
