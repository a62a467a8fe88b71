#pragma once

#include <functional>

#include "agent/releases/ledger.h"

namespace podloop {

// A stored ledger names its ConfigMaps and Secrets by id, and holds none of their values.
using IdOfData = std::function<std::string(const DataPtr& object)>;
using DataOfId = std::function<DataPtr(const std::string& id)>;

json::object StoreLedger(const Ledger& ledger, const IdOfData& id_of);
Ledger LoadLedger(JsonView stored, int format, const DataOfId& data_of);
inline int64_t StoredGeneration(JsonView stored) { return stored["generation"].Int(); }

// A time that is not set is the empty text.
std::string StoreTime(WallTime time);
WallTime LoadTime(JsonView stored);

}  // namespace podloop
