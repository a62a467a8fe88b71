#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace podloop {

// In order, with repeats.
using HttpHeaders = std::vector<std::pair<std::string, std::string>>;

// The first value of that name, in any letter case.
std::optional<std::string_view> FindHeader(const HttpHeaders& headers, std::string_view name);
void RemoveHeader(HttpHeaders& headers, std::string_view name);

struct HttpRequest {
  std::string method = "GET";
  std::string target = "/";  // Path and query, escaped.
  HttpHeaders headers{};
  std::string body{};
};

struct HttpResponse {
  int status = 0;
  HttpHeaders headers{};
  std::string body{};
};

// The first line and the headers, as given. Text that would end a line or a name is kInvalid.
Result<std::string> FormatHead(const HttpRequest& request);
Result<std::string> FormatHead(const HttpResponse& response);

}  // namespace podloop
