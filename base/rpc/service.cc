#include "base/rpc/service.h"

namespace podloop::rpc {

Task<Answer<void>> Service::Dispatch(std::string method, std::string request, Sink<std::string> send) const {
  const auto found = handlers_.find(method);
  if (found == handlers_.end()) co_return Error{"unknown method " + method, Code::kUnimplemented};
  co_return co_await found->second(request, std::move(send));
}

}  // namespace podloop::rpc
