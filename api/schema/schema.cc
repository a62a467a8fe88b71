#include "api/schema/schema.h"

#include <algorithm>

#include "api/schema/schema_pod.h"

namespace podloop::schema {
namespace {

constexpr Field kApiVersion = Str("apiVersion").Default("v1");
constexpr Field kObjectMetadata = Object("metadata", kMetadata).Default("");
constexpr Field kPodFields[] = {
    kApiVersion,       Str("kind").Default("Pod"), kObjectMetadata, Object("spec", kPodSpecFields).Required(),
    Ignored("status"),
};
constexpr Field kConfigMapFields[] = {
    kApiVersion,
    Str("kind").Default("ConfigMap"),
    kObjectMetadata,
    Bool("immutable").KeepsZero(),
    Str("data").Map(kDataKey).Sensitive(),
    Field{"binaryData", Shape::kBytes}.Map(kDataKey).Sensitive(),
};
constexpr Field kSecretFields[] = {
    kApiVersion,
    Str("kind").Default("Secret"),
    kObjectMetadata,
    Bool("immutable").KeepsZero(),
    Field{"data", Shape::kBytes}.Map(kDataKey).Sensitive(),
    Str("stringData").Map(kDataKey).Sensitive(),
    Str("type").Default("Opaque"),
};
constexpr Field kListFields[] = {kApiVersion, Str("kind"), Ignored("metadata"), Ignored("items")};

}  // namespace

constinit const Fields kPod = kPodFields;
constinit const Fields kPodSpec = kPodSpecFields;
constinit const Fields kConfigMap = kConfigMapFields;
constinit const Fields kSecret = kSecretFields;
constinit const Fields kList = kListFields;

const Field* Find(Fields fields, std::string_view name) {
  const auto found = std::ranges::find(fields, name, &Field::name);
  return found == fields.end() ? nullptr : &*found;
}

}  // namespace podloop::schema
