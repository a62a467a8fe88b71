#include "agent/plugins/devices/registration_socket.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "agent/plugins/devices/methods.h"
#include "agent/plugins/registry/driver_text.h"
#include "base/log.h"

namespace podloop {
namespace {

constexpr const char* kAgentSocket = "/kubelet.sock";

// As with the kubelet, a subfolder will do, and a leading slash means nothing.
bool StaysInFolder(const std::string& endpoint) {
  return !endpoint.empty() && endpoint.find('\0') == std::string::npos &&
         std::ranges::count(Split(endpoint, '/'), "..") == 0;
}

Task<rpc::Answer<rpc::Empty>> AnswerRegister(PluginHandler& handler, std::string folder,
                                             deviceplugin::Registration request) {
  Plugin plugin{.type = std::string(kDevicePluginType),
                .name = request.resource(),
                .endpoint = folder + "/" + request.endpoint(),
                .versions = {request.version()}};
  Status registered = Error{"the endpoint must name a socket in " + folder, Code::kInvalid};
  if (StaysInFolder(request.endpoint())) registered = co_await handler.Register(std::move(plugin));
  if (registered) co_return rpc::Empty();
  log::Warn("device plugin {} is not registered: {}", DriverText(request.resource()), registered.error().message);
  co_return registered.error();
}

Status RemoveSockets(const std::string& folder) {
  const auto names = ListFolder(folder);
  if (!names) return names.error();
  for (const std::string& name : *names) {
    const std::string path = fmt::format("{}/{}", folder, name);
    if (struct stat about{}; lstat(path.c_str(), &about) != 0 || !S_ISSOCK(about.st_mode)) continue;
    if (unlink(path.c_str()) != 0) log::Warn("{}", SystemError("remove " + DriverText(path), errno).message);
  }
  return {};
}

}  // namespace

bool HasDevicePluginAgent(const std::string& folder) {
  sockaddr_un address{.sun_family = AF_UNIX};
  (folder + kAgentSocket).copy(std::data(address.sun_path), sizeof address.sun_path - 1);
  const UniqueFd caller(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  return connect(caller.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 || errno == EAGAIN;
}

Result<std::unique_ptr<rpc::OnDemandServer>> ServeDeviceRegistration(UvLoop& loop, const std::string& folder,
                                                                     PluginHandler& handler) {
  if (const Status made = MakeFolders(folder, 0750); !made) return made.error();
  if (const Status cleared = RemoveSockets(folder); !cleared) return cleared.error();
  rpc::Service service;
  service.Add(deviceplugin::kRegister, [&handler, folder](const deviceplugin::Registration& request) {
    return AnswerRegister(handler, folder, request);
  });
  return rpc::OnDemandServer::Listen(loop, folder + kAgentSocket, std::move(service));
}

}  // namespace podloop
