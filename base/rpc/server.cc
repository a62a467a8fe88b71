#include "base/rpc/server.h"

#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/server_posix.h>
#include <sys/socket.h>

#include <cerrno>
#include <thread>

#include "base/rpc/lent_socket.h"
#include "base/rpc/server_call.h"

namespace podloop::rpc {
namespace {

constexpr int kLargestRequest = 16 << 20;
constexpr Duration kPauseAfterFailedAccept = 100ms;

}  // namespace

class Server::State {
 public:
  State(UvLoop& loop, Listener listener, Service service)
      : loop_(loop), listener_(loop, std::move(listener.fd)), service_(std::move(service)) {
    grpc::ServerBuilder builder;
    builder.SetMaxReceiveMessageSize(kLargestRequest);
    builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
    builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
    builder.RegisterAsyncGenericService(&calls_);
    queue_ = builder.AddCompletionQueue();
    // It has no port to bind, so it cannot fail.
    server_ = builder.BuildAndStart();
    forwarder_ = std::thread(Completion::Forward, std::ref(*queue_));
    tasks_.Spawn(AcceptCalls());
    tasks_.Spawn(AcceptConnections());
  }

  ~State() {
    // This ends every connection, so gRPC has no peer to wait for.
    tasks_.Cancel();
    server_->Shutdown(gpr_inf_past(GPR_CLOCK_MONOTONIC));
    queue_->Shutdown();
    forwarder_.join();
    next_call_->Abandon();
  }

 private:
  Task<> AcceptConnections() {
    while (true) {
      const Status waited = co_await listener_.Await(Stream::Step::Need::kReadable);
      UniqueFd fd(accept4(listener_.fd(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
      if (fd) {
        tasks_.Spawn(HoldConnection(std::move(fd)));
      } else if (!waited || errno != EAGAIN) {
        // Out of descriptors, the caller stays in the queue and would wake the loop without end.
        co_await Sleep(loop_, kPauseAfterFailedAccept);
      }
    }
  }

  Task<> HoldConnection(UniqueFd fd) {
    LentSocket socket(std::make_unique<Stream>(loop_, std::move(fd)));
    Result<UniqueFd> lent = socket.Lend();
    if (!lent) co_return;
    grpc::AddInsecureChannelFromFd(server_.get(), lent->Release());
    co_await socket.PeerGone();
  }

  Task<> AcceptCalls() {
    while (true) {
      next_call_ = std::make_shared<ServerCall>(loop_);
      if (!co_await next_call_->Arrive(calls_, *queue_)) co_return;
      tasks_.Spawn(HoldCall(next_call_));
    }
  }

  Task<> HoldCall(std::shared_ptr<ServerCall> call) { co_await call->Serve(service_); }

  UvLoop& loop_;
  Stream listener_;
  Service service_;
  grpc::AsyncGenericService calls_;
  std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  std::unique_ptr<grpc::Server> server_;
  std::shared_ptr<ServerCall> next_call_;
  std::thread forwarder_;
  TaskGroup tasks_;
};

Result<std::unique_ptr<Server>> Server::Listen(UvLoop& loop, const std::string& path, Service service) {
  Result<Listener> listener = ListenUnix(path);
  if (!listener) return listener.error();
  return std::make_unique<Server>(loop, std::move(*listener), std::move(service));
}

Server::Server(UvLoop& loop, Listener listener, Service service) {
  StartLibrary();
  state_ = std::make_unique<State>(loop, std::move(listener), std::move(service));
}

Server::~Server() = default;

}  // namespace podloop::rpc
