#pragma once

// libsystemd, loaded on first use: with the libraries that it needs, it would cost every node resident memory.

#include "base/result.h"

namespace podloop {

// Any thread may call it, any number of times.
Status LoadLibsystemd();
void* LibsystemdSymbol(const char* name);

}  // namespace podloop

// A function of <systemd/sd-*.h>, once LoadLibsystemd() has succeeded: LIBSYSTEMD(sd_bus_open_system)(&bus).
#define LIBSYSTEMD(name) reinterpret_cast<decltype(&(name))>(::podloop::LibsystemdSymbol(#name))
