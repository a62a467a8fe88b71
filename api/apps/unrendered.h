#pragma once

// Charts and kustomizations, which must be rendered before they are an app.

#include "api/apps/read_app.h"
#include "api/document/document.h"

namespace podloop {

// By the files' names alone.
std::optional<Problem> FindUnrendered(std::string_view app, std::span<const AppFile> files);
// By what reading the file gave.
std::optional<Problem> FindUnrendered(std::string_view app, const AppFile& file, const Documents& read);

}  // namespace podloop
