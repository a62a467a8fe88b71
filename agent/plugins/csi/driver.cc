#include "agent/plugins/csi/driver.h"

#include <fmt/core.h>

#include "agent/plugins/registry/driver_text.h"
#include "api/redaction.h"
#include "base/rpc/client.h"
#include "base/rpc/status.h"

namespace podloop::csi {
namespace {

class GrpcChannel final : public Channel {
 public:
  GrpcChannel(UvLoop& loop, const std::string& socket) : client_(loop, socket, "the driver") {}

  Task<rpc::Answer<std::string>> Call(std::string_view method, std::string request, Duration timeout) override {
    const Bytes sent{std::move(request)};
    rpc::Answer<Bytes> reply = co_await client_.Call(rpc::Method<Bytes, Bytes>{method}, sent, timeout);
    if (!reply) co_return reply.failure();
    co_return std::move(reply->bytes);
  }

 private:
  struct Bytes {
    std::string SerializeAsString() const { return bytes; }
    bool ParseFromString(const std::string& received) {
      bytes = received;
      return true;
    }
    std::string bytes;
  };

  rpc::Client client_;
};

}  // namespace

Dial GrpcDial(UvLoop& loop) {
  return [&loop](const std::string& socket) { return std::make_unique<GrpcChannel>(loop, socket); };
}

bool IsFinal(const rpc::Failure& failure) {
  // Aborted is how a driver says that an earlier call is still at work.
  return failure.error.code != Code::kUnavailable && failure.error.code != Code::kTimeout &&
         failure.status != rpc::StatusCode::kAborted;
}

std::string_view CallName(std::string_view method) { return method.substr(method.rfind('/') + 1); }

Task<rpc::Answer<std::string>> Driver::Send(std::string_view method, std::string request,
                                            std::vector<std::string> secrets) {
  rpc::Answer<std::string> reply = co_await channel_->Call(method, std::move(request), kDeadline);
  Tally& tally = calls_[CallName(method)];
  ++(reply ? tally.succeeded : tally.failed);
  if (reply) co_return reply;
  rpc::Failure failure = reply.failure();
  Redaction words(std::move(failure.error.message));
  for (const std::string& secret : secrets) {
    words.Hide(secret);
    words.Hide(EncodeBase64(secret));
  }
  failure.error.message = DriverText(words.Text());
  failure.error.message = fmt::format("CSI driver {}: {} failed: {}", name_, CallName(method), rpc::Describe(failure));
  co_return failure;
}

Task<Result<Capabilities>> Driver::AskCapabilities() {
  const rpc::Answer<wire::Capabilities> reply = co_await Call(kGetCapabilities, rpc::Empty());
  if (!reply) co_return reply.error();
  Capabilities capabilities;
  for (const auto& entry : reply->capabilities()) capabilities.insert(static_cast<Capability>(entry.call().type()));
  co_return capabilities;
}

}  // namespace podloop::csi
