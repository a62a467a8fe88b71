#include "api/size.h"

#include <fmt/core.h>

#include "api/pod_facts.h"
#include "base/text.h"

namespace podloop {
namespace {

void SetAmount(ResourceList& list, const char* resource, const Quantity& amount) {
  if (amount == Quantity()) {
    list.erase(resource);
  } else {
    list[resource] = amount;
  }
}

}  // namespace

Size SizeOf(const Resources& resources) {
  return {.cpu_request = AmountOf(resources.requests, "cpu").MilliValue(),
          .cpu_limit = AmountOf(resources.limits, "cpu").MilliValue(),
          .memory_request = AmountOf(resources.requests, "memory").Value(),
          .memory_limit = AmountOf(resources.limits, "memory").Value()};
}

Resources Resized(Resources resources, const Size& size) {
  const Size had = SizeOf(resources);
  const auto bytes = [](int64_t count) { return Quantity::Of(count, Quantity::Format::kBinary); };
  if (had.cpu_request != size.cpu_request) SetAmount(resources.requests, "cpu", Quantity::OfMilli(size.cpu_request));
  if (had.cpu_limit != size.cpu_limit) SetAmount(resources.limits, "cpu", Quantity::OfMilli(size.cpu_limit));
  if (had.memory_request != size.memory_request) SetAmount(resources.requests, "memory", bytes(size.memory_request));
  if (had.memory_limit != size.memory_limit) SetAmount(resources.limits, "memory", bytes(size.memory_limit));
  return resources;
}

PodSizes SizesOf(const PodSpec& spec) {
  PodSizes sizes{{"", SizeOf(spec.resources)}};
  for (const Container& container : spec.containers) {
    if (container.role != ContainerRole::kEphemeral) sizes[container.name] = SizeOf(container.resources);
  }
  return sizes;
}

void SetSizes(PodSpec& spec, const PodSizes& sizes) {
  const auto set = [&](std::string_view name, Resources& resources) {
    if (const auto size = sizes.find(name); size != sizes.end()) resources = Resized(resources, size->second);
  };
  set("", spec.resources);
  for (Container& container : spec.containers) set(container.name, container.resources);
}

Size EffectiveSize(const PodSpec& spec, const Container& container) {
  Size size = SizeOf(container.resources);
  const Size pods = SizeOf(spec.resources);
  if (size.cpu_limit == 0) size.cpu_limit = pods.cpu_limit;
  if (size.memory_limit == 0) size.memory_limit = pods.memory_limit;
  return size;
}

Size TotalSize(const PodSpec& spec) { return SizeOf({TotalRequests(spec), TotalLimits(spec)}); }

bool TakesRestart(const Container& container, const Size& from, const Size& to) {
  const bool cpu = from.cpu_request != to.cpu_request || from.cpu_limit != to.cpu_limit;
  const bool memory = from.memory_request != to.memory_request || from.memory_limit != to.memory_limit;
  return (cpu && container.restarts_for_cpu) || (memory && container.restarts_for_memory);
}

bool LowersMemoryLimit(const Size& from, const Size& to) {
  return to.memory_limit > 0 && (from.memory_limit == 0 || to.memory_limit < from.memory_limit);
}

std::string EncodeSize(const Size& size) {
  return fmt::format("{},{},{},{}", size.cpu_request, size.cpu_limit, size.memory_request, size.memory_limit);
}

std::optional<Size> DecodeSize(std::string_view text) {
  std::vector<int64_t> numbers;
  for (const std::string_view part : Split(text, ',')) {
    const auto number = ParseNumber<int64_t>(part);
    if (!number) return std::nullopt;
    numbers.push_back(*number);
  }
  if (numbers.size() != 4) return std::nullopt;
  return Size{numbers[0], numbers[1], numbers[2], numbers[3]};
}

}  // namespace podloop
