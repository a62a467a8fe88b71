#pragma once

#include "api/apps/app.h"

namespace podloop {

// From objects in their stored form. It checks nothing, and any JSON is safe to read. It must make the same of them in
// every release of podloop.
AppPtr BuildApp(std::string_view name, const json::array& objects);

}  // namespace podloop
