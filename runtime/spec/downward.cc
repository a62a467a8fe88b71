#include "runtime/spec/downward.h"

#include <fmt/core.h>

#include "base/text.h"
#include "runtime/spec/resources.h"

namespace podloop {
namespace {

// Go's %q, which readers of these files undo.
std::string GoQuoted(std::string_view text) {
  constexpr std::string_view kEscaped = "\a\b\f\n\r\t\v\\\"";
  constexpr std::string_view kLetters = "abfnrtv\\\"";
  std::string out = "\"";
  for (const char c : text) {
    if (const size_t at = kEscaped.find(c); at != std::string_view::npos) {
      out += {'\\', kLetters[at]};
    } else if (static_cast<unsigned char>(c) < 0x20 || c == 0x7f) {
      out += fmt::format("\\x{:02x}", static_cast<int>(c));
    } else {
      out += c;
    }
  }
  return out + "\"";
}

// `subscript` is empty for the whole map, or ['key'].
std::string MapValue(const StringMap& map, std::string_view subscript) {
  if (subscript.size() >= 4) {
    const auto found = map.find(subscript.substr(2, subscript.size() - 4));
    return found == map.end() ? "" : found->second;
  }
  std::vector<std::string> lines;
  for (const auto& [key, value] : map) lines.push_back(key + "=" + GoQuoted(value));
  return Join(lines, "\n");
}

std::string FirstOf(const std::vector<std::string>& ips) { return ips.empty() ? "" : ips.front(); }

}  // namespace

Result<std::string> FieldValue(const FieldRef& field, const Pod& pod, const std::vector<std::string>& pod_ips,
                               const NodeFacts& node) {
  const std::string_view path = std::string_view(field.path).substr(0, field.path.find('['));
  const std::string_view subscript = std::string_view(field.path).substr(path.size());
  const std::vector<std::string>& ips = pod.spec.host_network ? node.ips : pod_ips;
  if (path == "metadata.name") return pod.name;
  if (path == "metadata.namespace") return pod.ns;
  if (path == "metadata.uid") return pod.uid.value;
  if (path == "metadata.labels") return MapValue(pod.labels, subscript);
  if (path == "metadata.annotations") return MapValue(pod.annotations, subscript);
  if (path == "spec.nodeName" || path == "spec.host") return node.name;  // Kubernetes still takes the old name.
  if (path == "spec.serviceAccountName") return pod.spec.service_account;
  if (path == "status.hostIP") return FirstOf(node.ips);
  if (path == "status.hostIPs") return Join(node.ips, ",");
  if (path == "status.podIP") return FirstOf(ips);
  if (path == "status.podIPs") return Join(ips, ",");
  return Error{"unsupported fieldPath: " + field.path, Code::kInvalid};
}

Result<std::string> ResourceValue(const ResourceRef& resource, const Pod& pod, std::string_view asking,
                                  const NodeFacts& node) {
  const std::string_view owner = resource.container.empty() ? asking : resource.container;
  const Container* container = pod.FindContainer(owner);
  if (container == nullptr) return Error{fmt::format("container {} not found", owner), Code::kInvalid};
  const std::string name = resource.resource.substr(resource.resource.find('.') + 1);
  Quantity amount = AmountOf(container->resources.requests, name);
  if (resource.resource.starts_with("limits.")) {
    amount = LimitOf(pod, *container, name);
    if (amount == Quantity() && !name.starts_with("hugepages-")) amount = AmountOf(node.allocatable, name);
  }
  const Quantity divisor = resource.divisor == Quantity() ? Quantity::Of(1) : resource.divisor;
  const int64_t value = name == "cpu" ? amount.MilliValue() : amount.Value();
  const int64_t unit = name == "cpu" ? divisor.MilliValue() : divisor.Value();
  return std::to_string(value / unit + (value % unit != 0 ? 1 : 0));
}

}  // namespace podloop
