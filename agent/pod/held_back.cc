#include "agent/pod/held_back.h"

#include "agent/pod/planner.h"
#include "api/fields.h"
#include "base/text.h"

namespace podloop {
namespace {

bool RunsAlready(const PodState& state) {
  const ObservedSandbox* sandbox = SandboxInUse(state);
  return sandbox != nullptr && std::ranges::count(state.seen.instances, sandbox->id, &Instance::sandbox) > 0;
}

// An ephemeral container cannot be taken out of the spec, so its trouble must stay its own.
std::string UnsupportedOfPod(const Pod& pod) {
  std::vector<std::string> entries = pod.unsupported;
  std::erase_if(entries, [](const std::string& entry) { return entry.starts_with("spec.ephemeralContainers["); });
  return Join(entries, "; ");
}

void WarnOnce(Transition& step, const char* reason, std::string message) {
  if (step.state.warnings.insert(Fingerprint(message)).second)
    step.Record(Event::Kind::kWarning, reason, std::move(message));
}

}  // namespace

bool IsHeldBack(Transition& step) {
  const Pod& pod = *step.state.pod;
  if (!pod.unknown_fields.empty())
    WarnOnce(step, "UnknownField",
             "The pod runs without what podloop does not know: " + Join(pod.unknown_fields, ", "));
  const std::string fields = UnsupportedOfPod(pod);
  const bool held = !fields.empty() && !RunsAlready(step.state);
  if (held) {
    if (step.state.obstacles.Wait({Concern::kSpec}, {Reason::kUnsupportedField, fields}))
      step.Record(Event::Kind::kWarning, "UnsupportedField", fields);
    return true;
  }
  if (!fields.empty()) WarnOnce(step, "UnsupportedField", fields + "; the pod runs on, but gets no new sandbox");
  step.state.obstacles.Clear(Concern::kSpec);
  return false;
}

bool IsHeldBack(Transition& step, const Container& container) {
  const Pod& pod = *step.state.pod;
  if (container.role != ContainerRole::kEphemeral || !HasUnsupportedPart(pod, FieldOf(pod, container))) return false;
  step.state.obstacles.Wait({Concern::kStart, container.name},
                            {Reason::kUnsupportedField, Join(pod.unsupported, "; ")});
  return true;
}

}  // namespace podloop
