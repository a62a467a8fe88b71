#include "runtime/spec/resolved.h"

#include <fmt/core.h>

namespace podloop {

Result<DataPtr> Resolved::Find(const DataRef& ref) const {
  if (const auto found = data.find({ref.kind, ref.name}); found != data.end()) return found->second;
  if (ref.optional) return DataPtr();
  return Error{fmt::format("{} \"{}\" not found", ref.kind == DataKind::kSecret ? "secret" : "configmap", ref.name),
               Code::kNotFound};
}

Task<Status> ResolveData(PodPtr pod, References& references, DataRef ref, Resolved& resolved) {
  if (resolved.data.contains({ref.kind, ref.name})) co_return Status();
  const auto object = co_await references.Data(pod, ref.kind, ref.name);
  if (object) resolved.data[{ref.kind, ref.name}] = *object;
  co_return object || object.Is(Code::kNotFound) ? Status() : object.error();
}

Error MissingKey(const DataRef& ref, std::string_view ns, std::string_view key) {
  return {fmt::format("couldn't find key {} in {} {}/{}", key, ref.kind == DataKind::kSecret ? "Secret" : "ConfigMap",
                      ns, ref.name),
          Code::kNotFound};
}

}  // namespace podloop
