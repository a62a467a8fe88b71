#include "test/fakecri/server/rpc_server.h"

#include <absl/synchronization/mutex.h>
#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <deque>
#include <thread>

#include "base/async.h"

namespace podloop {
namespace {

// The tag of an operation.
struct Completion {
  Condition& changed;
  std::optional<bool> ok{};
};

struct Exchange {
  explicit Exchange(Loop& loop) : changed(loop) {}

  Task<bool> Stepped() {
    while (!step.ok) co_await changed.Wait();
    co_return *std::exchange(step.ok, std::nullopt);
  }

  Condition changed;
  Completion step{changed};
  Completion over{changed};
  grpc::GenericServerContext context;
  grpc::GenericServerAsyncReaderWriter stream{&context};
  grpc::ByteBuffer request;
  std::deque<std::string> replies;
  std::optional<Status> outcome;
};

grpc::StatusCode ToGrpcCode(Code code) {
  switch (code) {
    case Code::kInvalid: return grpc::INVALID_ARGUMENT;
    case Code::kTimeout: return grpc::DEADLINE_EXCEEDED;
    case Code::kNotFound: return grpc::NOT_FOUND;
    case Code::kAlreadyExists: return grpc::ALREADY_EXISTS;
    case Code::kDenied: return grpc::PERMISSION_DENIED;
    case Code::kUnimplemented: return grpc::UNIMPLEMENTED;
    case Code::kUnavailable: return grpc::UNAVAILABLE;
    default: return grpc::UNKNOWN;
  }
}

grpc::Status ToGrpcStatus(const Status& status) {
  return status ? grpc::Status::OK : grpc::Status(ToGrpcCode(status.error().code), status.error().message);
}

grpc::ByteBuffer ToBuffer(const std::string& bytes) {
  const grpc::Slice slice(bytes);
  return {&slice, 1};
}

std::string ToBytes(const grpc::ByteBuffer& buffer) {
  grpc::Slice slice;
  if (!buffer.DumpToSingleSlice(&slice).ok()) return "";
  return {reinterpret_cast<const char*>(slice.begin()), slice.size()};
}

}  // namespace

class RpcServer::State : public std::enable_shared_from_this<State> {
 public:
  State(UvLoop& loop, Handler handler) : loop_(loop), handler_(std::move(handler)) {}

  ~State() {
    tasks_.Cancel();
    if (server_) server_->Shutdown(std::chrono::system_clock::now());
    queue_->Shutdown();
    forwarder_.join();
  }

  bool Start(const std::string& address) {
    // Debian builds Abseil with its deadlock detector on, which walks a graph at every lock.
    absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
    grpc::ServerBuilder builder;
    builder.AddListeningPort(address, grpc::InsecureServerCredentials(), &port);
    builder.SetMaxReceiveMessageSize(16 << 20);
    builder.RegisterAsyncGenericService(&service_);
    queue_ = builder.AddCompletionQueue();
    server_ = builder.BuildAndStart();
    forwarder_ = std::thread(Forward, std::ref(*queue_), loop_.inbox(), weak_from_this());
    if (server_) tasks_.Spawn(Accept());
    return server_ != nullptr;
  }

  int port = 0;

 private:
  static void Forward(grpc::CompletionQueue& queue, std::shared_ptr<UvLoop::Inbox> inbox, std::weak_ptr<State> state) {
    void* tag = nullptr;
    bool ok = false;
    while (queue.Next(&tag, &ok)) {
      inbox->Post([state, completion = static_cast<Completion*>(tag), ok] {
        if (state.expired()) return;
        completion->ok = ok;
        completion->changed.Notify();
      });
    }
  }

  Task<> Accept() {
    while (true) {
      const auto call = exchanges_.emplace(exchanges_.end(), loop_);
      call->context.AsyncNotifyWhenDone(&call->over);
      service_.RequestCall(&call->context, &call->stream, queue_.get(), queue_.get(), &call->step);
      if (!co_await call->Stepped()) co_return;
      tasks_.Spawn(Serve(call));
    }
  }

  Task<> Serve(std::list<Exchange>::iterator call) {
    call->stream.Read(&call->request, &call->step);
    if (co_await call->Stepped()) {
      co_await Converse(*call);
    } else {
      call->context.TryCancel();
    }
    while (!call->over.ok) co_await call->changed.Wait();
    exchanges_.erase(call);
  }

  Task<> Converse(Exchange& call) {
    TaskGroup handling;
    handling.Spawn(Handle(call));
    while (!call.over.ok) {
      if (!call.replies.empty()) {
        call.stream.Write(ToBuffer(call.replies.front()), &call.step);
        call.replies.pop_front();
        co_await call.Stepped();
      } else if (call.outcome) {
        call.stream.Finish(ToGrpcStatus(*call.outcome), &call.step);
        co_await call.Stepped();
        co_return;
      } else {
        co_await call.changed.Wait();
      }
    }
  }

  Task<> Handle(Exchange& call) {
    call.outcome = co_await handler_(call.context.method(), ToBytes(call.request), [&call](std::string reply) {
      call.replies.push_back(std::move(reply));
      call.changed.Notify();
    });
    call.changed.Notify();
  }

  UvLoop& loop_;
  Handler handler_;
  grpc::AsyncGenericService service_;
  std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  std::unique_ptr<grpc::Server> server_;
  std::list<Exchange> exchanges_;
  std::thread forwarder_;
  TaskGroup tasks_;
};

Result<RpcServer> RpcServer::Listen(UvLoop& loop, const std::string& address, Handler handler) {
  auto state = std::make_shared<State>(loop, std::move(handler));
  if (!state->Start(address)) return Error{"cannot listen on " + address};
  return RpcServer(std::move(state));
}

int RpcServer::port() const { return state_->port; }

}  // namespace podloop
