# The page's files become the table kAssets.
set(type.html "text/html; charset=utf-8")
set(type.css "text/css; charset=utf-8")
set(type.js "text/javascript; charset=utf-8")
set(type.svg "image/svg+xml")
file(GLOB files CONFIGURE_DEPENDS page/*.html page/*.css page/*.js page/*.svg)
set(assets "")
foreach(file IN LISTS files)
  cmake_path(GET file FILENAME name)
  cmake_path(GET file EXTENSION LAST_ONLY extension)
  string(REPLACE index.html "" name ${name})
  file(READ ${file} text)
  string(APPEND assets "{\"/${name}\", \"${type${extension}}\", R\"asset(${text})asset\"},\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
endforeach()
file(CONFIGURE OUTPUT page_assets.h @ONLY CONTENT [[
#pragma once
#include <array>
#include <string_view>
namespace podloop::debug {
struct Asset { std::string_view path, type, text; };
inline constexpr auto kAssets = std::to_array<Asset>({
@assets@});
}
]])

podloop_library(agent_debug agent_cluster agent_plugins_registry agent_releases agent_sources agent_stats agent_why)
