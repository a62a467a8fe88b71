#pragma once

#include "api/apps/object_index.h"
#include "api/schema/findings.h"

namespace podloop {

// Reports each ConfigMap, Secret, key and PriorityClass that a workload or a ServiceAccount names and the app lacks.
void CheckReferences(const Cursor& object, const ObjectIndex& index);

}  // namespace podloop
