#pragma once

// Types that several parts of the schema use. Only files that define schemas include the schema_*.h tables.

#include "api/schema/schema.h"

namespace podloop::schema {

using enum Syntax;

inline constexpr Field kOwnerReference[] = {
    Str("apiVersion").Required(), Str("kind").Required(),         Str("name").Required(),
    Str("uid").Required(),        Bool("controller").KeepsZero(), Bool("blockOwnerDeletion").KeepsZero(),
};

inline constexpr Field kMetadata[] = {
    Str("name", kDnsSubdomain),
    Str("generateName", kNamePrefix),
    Str("namespace", kDnsLabel),
    Str("uid"),
    Str("labels", kLabelValue).Map(kQualifiedName),
    Str("annotations").Map(kAnnotationKey),
    Object("ownerReferences", kOwnerReference).List(),
    Str("finalizers", kQualifiedName).List(),
    Str("selfLink"),
    Str("resourceVersion"),
    Int64("generation"),
    {"creationTimestamp", Shape::kTime},
    {"deletionTimestamp", Shape::kTime},
    Int64("deletionGracePeriodSeconds"),
    Ignored("managedFields"),
};

inline constexpr Field kLocalReference[] = {Str("name")};
inline constexpr Field kNamedReference[] = {Str("name").Required()};

inline constexpr Field kLabelRequirement[] = {
    Str("key", kQualifiedName).Required(),
    Str("operator").Required().OneOf("In NotIn Exists DoesNotExist"),
    Str("values", kLabelValue).List(),
};
inline constexpr Field kLabelSelector[] = {
    Str("matchLabels", kLabelValue).Map(kQualifiedName),
    Object("matchExpressions", kLabelRequirement).List(),
};

inline constexpr Field kFieldSelector[] = {Str("apiVersion").OneOf("v1").Default("v1"), Str("fieldPath").Required()};
inline constexpr Field kResourceSelector[] = {
    Str("containerName"),
    Str("resource").Required(),
    Amount("divisor").Default("0"),
};

}  // namespace podloop::schema
