#include "agent/plugins/registry/registrar.h"

#include "agent/plugins/registry/methods.h"
#include "base/rpc/client.h"
#include "base/text.h"

namespace podloop {
namespace {

// The kubelet gives GetInfo 1 s once it is connected.
constexpr Duration kHandshakeCallLimit = 5s;

class GrpcRegistrar final : public Registrar {
 public:
  GrpcRegistrar(UvLoop& loop, const std::string& socket) : client_(loop, socket, "the plugin") {}

  Task<Result<Plugin>> GetInfo() override {
    const auto info = co_await client_.Call(registration::kGetInfo, {}, kHandshakeCallLimit);
    if (!info) co_return info.error();
    co_return Plugin{.type = info->type(),
                     .name = info->name(),
                     .endpoint = info->endpoint(),
                     .versions = {info->versions().begin(), info->versions().end()}};
  }

  Task<Status> NotifyRegistrationStatus(Status verdict) override {
    registration::Verdict request;
    request.set_registered(static_cast<bool>(verdict));
    if (!verdict) request.set_error(ValidUtf8(verdict.error().message));
    const auto reply = co_await client_.Call(registration::kNotify, request, kHandshakeCallLimit);
    co_return reply ? Status() : reply.error();
  }

 private:
  rpc::Client client_;
};

}  // namespace

RegistrarAt GrpcRegistrars(UvLoop& loop) {
  return [&loop](const std::string& socket) { return std::make_unique<GrpcRegistrar>(loop, socket); };
}

}  // namespace podloop
