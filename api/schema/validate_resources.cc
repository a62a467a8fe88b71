#include <fmt/format.h>

#include <algorithm>

#include "api/pod_facts.h"
#include "api/resource_names.h"
#include "api/schema/container_reader.h"
#include "api/schema/pod_spec_reader.h"
#include "api/schema/validation.h"

namespace podloop {
namespace {

constexpr std::string_view kHugePages = "hugepages-";

bool IsCpuOrMemory(std::string_view name) { return name == "cpu" || name == "memory"; }

void ValidateAmount(const Cursor& at, std::string_view name, const Quantity& amount) {
  at.FailIf(amount < Quantity(), "must not be negative");
  if (name.starts_with(kHugePages)) {
    const Result<Quantity> page = Quantity::Parse(name.substr(kHugePages.size()));
    at.FailIf(!page || page->Value() <= 0 || page->MilliValue() % 1000 != 0 || amount.Value() % page->Value() != 0,
              "must be a whole number of pages of the size in its name");
  } else if (IsExtendedResource(name)) {
    at.FailIf(name.starts_with("requests."), "must not start with \"requests.\"");
    at.FailIf(amount != Quantity::Of(amount.Value()), "must be a whole number");
  } else if (name.find('/') == std::string_view::npos) {
    at.FailIf(!IsCpuOrMemory(name) && name != "ephemeral-storage",
              "must be cpu, memory, ephemeral-storage, hugepages-<size> or a name such as example.com/gpu");
  }
}

void ValidateAmounts(const Cursor& list) {
  for (const auto& [name, amount] : ReadResourceList(list.view())) ValidateAmount(list[name], name, amount);
}

void RequireCpuOrMemoryWithHugePages(const Cursor& list) {
  const auto is_huge = [](const json::key_value_pair& entry) { return entry.key().starts_with(kHugePages); };
  list.FailIf(std::ranges::any_of(list.Members(), is_huge) && !list["cpu"] && !list["memory"],
              "huge pages need cpu or memory too");
}

void ValidateRequirements(const Cursor& at) {
  ValidateAmounts(at["limits"]);
  ValidateAmounts(at["requests"]);
  // Defaulting has given each limit a request.
  const Resources resources = ReadResources(at.view());
  for (const auto& [name, request] : resources.requests) {
    const auto limit = resources.limits.find(name);
    const bool limited = limit != resources.limits.end();
    if (IsExtendedResource(name) || name.starts_with(kHugePages)) {
      at["requests"][name].FailIf(!limited || limit->second != request, "needs a limit of the same amount");
    } else if (limited && request > limit->second) {
      at["requests"][name].Fail(
          fmt::format("must be at most the limit, {}, got {}", limit->second.String(), request.String()));
    }
  }
  RequireCpuOrMemoryWithHugePages(at["requests"]);
}

void ValidateClaims(const Cursor& spec) {
  const std::vector<Cursor> claims = spec["resourceClaims"].Each();
  const std::set<std::string_view> names = RequireUnique(claims, "name");
  for (const Cursor& claim : claims) RequireOneOf(claim, {"resourceClaimName", "resourceClaimTemplateName"});
  for (const Cursor& container : ContainersOf(spec)) {
    std::map<std::string_view, std::set<std::string_view>> used;
    for (const Cursor& claim : container["resources"]["claims"].Each()) {
      claim["name"].FailIf(!names.contains(claim["name"].Text()), "must name one of spec.resourceClaims");
      // No request means all of them.
      std::set<std::string_view>& requests = used[claim["name"].Text()];
      const bool overlaps = requests.contains("") || (!requests.empty() && !claim["request"]);
      claim.FailIf(!requests.insert(claim["request"].Text()).second || overlaps, "is claimed twice");
    }
  }
}

void ValidatePodLevel(const Cursor& spec) {
  const Cursor at = spec["resources"];
  at["claims"].Forbid("is allowed only on a container");
  const PodSpec pod = ReadPodSpec(spec.view(), "");
  for (const auto& [key, side] : {std::pair{"limits", &Resources::limits}, {"requests", &Resources::requests}}) {
    const ResourceList total = ContainerTotal(pod, side);
    for (const auto& [name, amount] : pod.resources.*side) {
      const bool huge_pages = name.starts_with(kHugePages);
      at[key][name].FailIf(!IsCpuOrMemory(name) && !huge_pages, "must be cpu, memory or hugepages-<size>");
      if ((side == &Resources::requests || huge_pages) && amount < AmountOf(total, name)) {
        at[key][name].Fail("must be at least the containers' total, " + AmountOf(total, name).String());
      }
    }
  }
  for (const Cursor& container : spec["containers"].Each()) {
    const Cursor limits = container["resources"]["limits"];
    for (const auto& [name, limit] : ReadResourceList(limits.view())) {
      limits[name].FailIf(pod.resources.limits.contains(name) && limit > pod.resources.limits.at(name),
                          "must be at most the pod's limit");
    }
  }
  ValidateRequirements(at);
}

}  // namespace

void ValidateResources(const Cursor& spec) {
  for (const Cursor& container : ContainersOf(spec)) ValidateRequirements(container["resources"]);
  ValidateAmounts(spec["overhead"]);
  RequireCpuOrMemoryWithHugePages(spec["overhead"]);
  ValidateClaims(spec);
  if (spec["resources"]) ValidatePodLevel(spec);
}

}  // namespace podloop
