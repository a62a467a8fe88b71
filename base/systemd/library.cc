#include "base/systemd/library.h"

#include <dlfcn.h>

namespace podloop {
namespace {

const Result<void*>& Library() {
  static const Result<void*> library = []() -> Result<void*> {
    void* handle = dlopen("libsystemd.so.0", RTLD_NOW | RTLD_LOCAL);
    if (handle == nullptr) return Error{dlerror(), Code::kUnavailable};
    return handle;
  }();
  return library;
}

}  // namespace

Status LoadLibsystemd() { return Library() ? Status() : Library().error(); }

void* LibsystemdSymbol(const char* name) { return dlsym(*Library(), name); }

}  // namespace podloop
