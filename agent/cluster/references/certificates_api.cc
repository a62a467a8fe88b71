#include "agent/cluster/references/certificates_api.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace podloop {
namespace {

constexpr std::array<std::string_view, 3> kVersionsNewestFirst{"v1", "v1beta1", "v1alpha1"};

bool ListsResource(JsonView discovery, std::string_view resource) {
  return std::ranges::any_of(discovery["resources"].Items(),
                             [&](JsonView served) { return served["name"].Text() == resource; });
}

}  // namespace

Task<Result<std::string>> CertificatesApi::Version(std::string_view resource) {
  if (const auto known = versions_.find(resource); known != versions_.end()) co_return known->second;
  const Semaphore::Permit turn = co_await one_asks_.Acquire();
  if (const auto known = versions_.find(resource); known != versions_.end()) co_return known->second;
  for (const std::string_view version : kVersionsNewestFirst) {
    const ApiServer::Answer discovery = co_await api_.Get(fmt::format("/apis/{}/{}", kGroup, version));
    if (!discovery && !discovery.Is(Code::kNotFound)) co_return discovery.error();
    if (discovery && ListsResource(*discovery, resource)) co_return versions_[resource] = version;
  }
  co_return Error{fmt::format("the API server does not serve {}.{}; see its --feature-gates and --runtime-config",
                              resource, kGroup),
                  Code::kUnimplemented};
}

void CertificatesApi::NoteFailure(std::string_view resource, const Error& error) {
  if (error.code == Code::kNotFound && versions_.erase(resource) > 0) withdrawn_.Notify();
}

Task<> CertificatesApi::Follow(std::string_view resource, WatchHandler& handler,
                               std::function<Task<>(std::string path)> follow) {
  for (RetryDelay delay(500ms, 1min);;) {
    const Result<std::string> version = co_await Version(resource);
    if (version) {
      const std::string path = fmt::format("/apis/{}/{}/{}", kGroup, *version, resource);
      co_await Unless(api_.loop(), UntilWithdrawn(resource, *version), follow(path));
    } else {
      handler.Failed(version.error());
    }
    co_await api_.Pause(delay.Next(api_.loop()));
  }
}

Task<> CertificatesApi::UntilWithdrawn(std::string_view resource, std::string version) {
  while (versions_.contains(resource) && versions_.at(resource) == version) co_await withdrawn_.Wait();
}

}  // namespace podloop
