#include "api/service_variables.h"

#include <fmt/core.h>

#include <cctype>

namespace podloop {
namespace {

std::string VariableName(std::string_view name) {
  std::string upper;
  for (const unsigned char c : name) upper += c == '-' ? '_' : static_cast<char>(std::toupper(c));
  return upper;
}

}  // namespace

StringMap ServiceLinkVariables(std::string_view service, const std::string& address,
                               std::span<const LinkedPort> ports) {
  const std::string name = VariableName(service);
  const std::string host = address.find(':') == std::string::npos ? address : "[" + address + "]";
  StringMap variables{{name + "_SERVICE_HOST", address}};
  for (const LinkedPort& port : ports) {
    const std::string number = std::to_string(port.number);
    const std::string url = fmt::format("{}://{}:{}", port.protocol, host, number);
    const std::string link = fmt::format("{}_PORT_{}_{}", name, number, VariableName(port.protocol));
    // insert() keeps what is there, so the first two are the first port's.
    variables.insert({{name + "_SERVICE_PORT", number},
                      {name + "_PORT", url},
                      {link, url},
                      {link + "_PROTO", port.protocol},
                      {link + "_PORT", number},
                      {link + "_ADDR", address}});
    if (!port.name.empty()) variables[name + "_SERVICE_PORT_" + VariableName(port.name)] = number;
  }
  return variables;
}

}  // namespace podloop
