#pragma once

#include "api/apps/app_objects.h"

namespace podloop {

// The rules that span objects, the limits on replicas and Services, and the warnings for what has no effect.
void CheckApp(const AppObjects& objects);
// Whether an object that was read is part of the app.
bool HasEffect(JsonView object, const AppObjects& objects);

}  // namespace podloop
