#pragma once

// The API server's rules that span fields; those of a single field are in the schema. Each function takes a part of
// an object that is conformed and defaulted.

#include <set>

#include "api/pod.h"
#include "api/schema/findings.h"
#include "api/schema/formats.h"

namespace podloop {

void ValidatePod(const Cursor& pod);
// A Pod or a workload's template, apart from its name and from what podloop cannot honour.
void ValidatePodTemplate(const Cursor& pod);
void ValidateData(const Cursor& object, DataKind kind);

void ValidateMetadata(const Cursor& metadata);
void ValidateContainers(const Cursor& spec);
void ValidateRestarts(const Cursor& spec, const Cursor& container, bool init);
void ValidateVolumes(const Cursor& spec);
void ValidateScheduling(const Cursor& spec);
void ValidateSecurity(const Cursor& pod);
void ValidateResources(const Cursor& spec);
void ValidateClaimSpec(const Cursor& spec);
void ValidateLabelSelector(const Cursor& selector);
// The fieldRef and resourceFieldRef of an env variable's source or of a downward API file.
void ValidateDownwardRefs(const Cursor& source, bool in_volume);

// Fails an object as it was given if it is really two: the last value of a key counts, so the first would be gone.
bool HoldsTwoObjects(const Cursor& object);
// Init containers, then regular ones.
std::vector<Cursor> ContainersOf(const Cursor& spec);
void RequireSyntax(const Cursor& value, Syntax syntax);
void RequireOneOf(const Cursor& object, std::initializer_list<std::string_view> keys);
// Fails each item whose `key` repeats an earlier one's, and returns the values.
std::set<std::string_view> RequireUnique(const std::vector<Cursor>& items, std::string_view key);

}  // namespace podloop
