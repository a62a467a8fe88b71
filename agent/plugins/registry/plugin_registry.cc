#include "agent/plugins/registry/plugin_registry.h"

#include <fmt/core.h>

#include <algorithm>

#include "agent/plugins/registry/driver_text.h"
#include "base/log.h"

namespace podloop {
namespace {

constexpr Duration kFirstHandshakeRetry = 500ms;
constexpr Duration kLongestHandshakeRetry = 2min + 2s;
constexpr size_t kLongestPluginName = 317;  // An extended resource's: a domain, a slash and 63 more.
constexpr size_t kMostVersionsShown = 16;

}  // namespace

void PluginRegistry::AddHandler(std::string_view type, PluginHandler& handler) {
  handlers_[std::string(type)] = &handler;
}

void PluginRegistry::Follow(const PluginSockets& sockets) {
  for (auto entry = sockets_.begin(); entry != sockets_.end();) {
    auto& [path, socket] = *entry;
    if (const auto now = sockets.find(path); now != sockets.end() && now->second == socket.identity) {
      ++entry;
      continue;
    }
    if (socket.registered) log::Info("{} {} is no longer at {}", socket.plugin.type, socket.plugin.name, path);
    socket.handshakes.Cancel();
    Deregister(socket);
    entry = sockets_.erase(entry);
  }
  for (const auto& [path, identity] : sockets) {
    const auto [entry, is_new] = sockets_.try_emplace(path);
    if (!is_new) continue;
    entry->second.identity = identity;
    entry->second.handshakes.Spawn(RegisterWithBackOff(path, entry->second));
  }
}

Task<> PluginRegistry::RegisterWithBackOff(std::string path, Socket& socket) {
  for (Duration delay = kFirstHandshakeRetry;; delay = std::min(delay * 2, kLongestHandshakeRetry)) {
    const Status shaken = co_await Handshake(path, socket);
    if (shaken) break;
    ++socket.failures;
    ++failures_;
    const std::string error = DriverText(shaken.error().message);
    if (std::exchange(socket.error, error) != error) log::Warn("the plugin at {} is not registered: {}", path, error);
    co_await Sleep(loop_, delay);
  }
  socket.registered = true;
  socket.failures = 0;
  socket.error.clear();
  log::Info("{} {} is registered from {}", socket.plugin.type, socket.plugin.name, path);
}

Task<Status> PluginRegistry::Handshake(std::string path, Socket& socket) {
  const std::unique_ptr<Registrar> registrar = registrar_at_(path);
  Result<Plugin> info = co_await registrar->GetInfo();
  if (!info) co_return Error{"GetInfo: " + info.error().message};
  socket.plugin = std::move(*info);
  socket.plugin.id = ++last_id_;
  if (socket.plugin.endpoint.empty()) socket.plugin.endpoint = path;

  const Status accepted = co_await HandOver(socket);
  if (!accepted) {
    Deregister(socket);
    // The refusal is the news, whether or not the plugin hears it.
    std::ignore = co_await registrar->NotifyRegistrationStatus(Error{DriverText(accepted.error().message)});
    co_return accepted;
  }
  const Status told = co_await registrar->NotifyRegistrationStatus({});
  if (told) co_return told;
  Deregister(socket);
  co_return Error{"NotifyRegistrationStatus: " + told.error().message};
}

Task<Status> PluginRegistry::HandOver(Socket& socket) {
  const Plugin& plugin = socket.plugin;
  const auto handler = handlers_.find(plugin.type);
  if (handler == handlers_.end()) {
    std::vector<std::string> known;
    known.reserve(handlers_.size());
    for (const auto& [type, unused] : handlers_) known.push_back(type);
    co_return Error{fmt::format("no handler for the plugin type \"{}\"; this node takes {}", plugin.type,
                                known.empty() ? "none" : Join(known, ", "))};
  }
  if (plugin.name.empty() || plugin.name.size() > kLongestPluginName) {
    co_return Error{fmt::format("a plugin's name must have 1 to {} bytes", kLongestPluginName)};
  }
  socket.handler = handler->second;
  const Status accepted = co_await socket.handler->Register(plugin);
  if (accepted) socket.rank = ++last_rank_;
  co_return accepted;
}

void PluginRegistry::Deregister(Socket& socket) {
  PluginHandler* const handler = std::exchange(socket.handler, nullptr);
  if (handler == nullptr) return;
  socket.rank = 0;
  const Socket* successor = &socket;
  for (const auto& [path, other] : sockets_) {
    if (other.handler == handler && other.plugin.name == socket.plugin.name && other.rank > successor->rank) {
      successor = &other;
    }
  }
  handler->Deregister(socket.plugin, successor != &socket ? &successor->plugin : nullptr);
}

std::vector<PluginReport> PluginRegistry::Report() const {
  std::vector<PluginReport> reports;
  for (const auto& [path, socket] : sockets_) {
    const Plugin& plugin = socket.plugin;
    std::vector<std::string> versions;
    for (const std::string& version : plugin.versions) {
      if (versions.size() < kMostVersionsShown) versions.push_back(DriverText(version));
    }
    reports.push_back({path, DriverText(plugin.type), DriverText(plugin.name), DriverText(plugin.endpoint),
                       std::move(versions), socket.registered, socket.failures, socket.error});
  }
  return reports;
}

void PluginRegistry::WriteMetrics(MetricsWriter& out) const {
  out.Gauge("plugin_manager_total_plugins", "Plugin sockets that are found (desired) and registered (actual).");
  for (const auto& [path, socket] : sockets_) {
    const std::string label = ValidUtf8(path);
    out.Add(1, {{"socket_path", label}, {"state", "desired_state_of_world"}});
    if (socket.registered) out.Add(1, {{"socket_path", label}, {"state", "actual_state_of_world"}});
  }
  out.Counter("podloop_plugin_registration_failures_total", "Tries at registering a plugin that failed.");
  out.Add(failures_);
}

}  // namespace podloop
