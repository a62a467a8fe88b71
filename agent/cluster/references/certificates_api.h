#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "agent/cluster/client/list_watch.h"

namespace podloop {

// Knows the newest version of certificates.k8s.io in which the API server serves a resource. That depends on the
// server's release and flags, so it can change under a running node.
class CertificatesApi {
 public:
  static constexpr std::string_view kGroup = "certificates.k8s.io";
  static constexpr std::string_view kBundles = "clustertrustbundles";
  static constexpr std::string_view kRequests = "podcertificaterequests";

  explicit CertificatesApi(ApiServer& api) : api_(api), one_asks_(api.loop(), 1), withdrawn_(api.loop()) {}

  // Asks the server unless it is known. `resource` is one of the above.
  Task<Result<std::string>> Version(std::string_view resource);
  // Takes the error of any request for the resource. A 404 has the version asked for again.
  void NoteFailure(std::string_view resource, const Error& error);
  // Runs `follow` on the collection's path, and afresh when the version is withdrawn. Never ends. `handler` is told of
  // failures to find a version.
  Task<> Follow(std::string_view resource, WatchHandler& handler, std::function<Task<>(std::string path)> follow);

 private:
  Task<> UntilWithdrawn(std::string_view resource, std::string version);

  ApiServer& api_;
  std::map<std::string_view, std::string> versions_;
  Semaphore one_asks_;
  Condition withdrawn_;
};

}  // namespace podloop
