#include "agent/debug/closer_look.h"

#include <algorithm>

#include "runtime/logs/log_paths.h"
#include "runtime/logs/log_reader.h"

namespace podloop::debug {
namespace {

// `why` must answer most of all when the runtime or the disk does not.
constexpr Duration kLookLimit = 1s;

Task<> FindMovedTags(const DebugParts& parts, PodPtr pod, ObservedPod observed, CloserLook& look) {
  for (const Container& container : pod->spec.containers) {
    const Instance* instance = observed.Newest(container.name);
    if (instance == nullptr || instance->state != InstanceState::kRunning || instance->image_id.empty()) continue;
    const Result<cri::Image> image = co_await TrackedRuntime(parts.runtime, parts.calls).ImageStatus(container.image);
    // Runtimes name a container's image by its id or by one of its digests.
    const auto same = [&](const std::string& name) {
      return name.ends_with(instance->image_id.substr(instance->image_id.rfind(':') + 1));
    };
    if (!image || same(image->id) || std::ranges::any_of(image->digests, same)) continue;
    look.moved_tags.push_back({container.name, container.image, instance->image_id, image->id});
  }
}

Task<> ReadLastWords(const DebugParts& parts, PodName name, PodPtr pod, ObservedPod observed, CloserLook& look) {
  if (!name.lacks_manifest) look.evidence = co_await parts.releases.LoadEvidence(name.Text());
  for (const Instance& instance : observed.instances) {
    if (instance.state != InstanceState::kExited || look.last_words.contains(instance.name)) continue;
    const std::string path = LogFile(parts.settings.paths, *pod, instance.name, instance.attempt);
    std::string said = co_await Offload(parts.loop, [path] { return LastLogLines(path, 10, 2048); });
    const auto kept = std::ranges::find(look.evidence, instance.id, &ExitEvidence::id);
    look.last_words[instance.name] = said.empty() && kept != look.evidence.end() ? kept->log : std::move(said);
  }
}

}  // namespace

Task<CloserLook> LookCloser(const Request& request, PodName name) {
  PodPtr pod;
  ObservedPod observed;
  {
    const Survey survey = request.Look();
    const Facts facts = survey.FactsOf(name);
    // While an earlier version is there, the wanted one has no containers.
    if (const auto& view = facts.earlier ? facts.earlier : facts.view; view && view->observed != nullptr) {
      pod = view->pod;
      observed = *view->observed;
    }
  }
  CloserLook look;
  const DebugParts& parts = request.parts;
  if (pod && parts.runtime_health.problem.empty()) {
    co_await WithTimeout(parts.loop, kLookLimit, FindMovedTags(parts, pod, observed, look));
  }
  if (request.for_root)
    co_await WithTimeout(parts.loop, 3 * kLookLimit, ReadLastWords(parts, name, pod, observed, look));
  co_return look;
}

Facts With(Facts facts, CloserLook look) {
  facts.moved_tags = std::move(look.moved_tags);
  facts.evidence = std::move(look.evidence);
  facts.last_words = std::move(look.last_words);
  return facts;
}

}  // namespace podloop::debug
