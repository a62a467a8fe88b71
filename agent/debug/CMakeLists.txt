# The page's files become string constants named after them, such as kPageJs.
set(assets "#pragma once\n#include <string_view>\nnamespace podloop::debug {\n")
foreach(asset IN ITEMS index.html:kIndexHtml page.css:kPageCss page.js:kPageJs icon.svg:kIconSvg)
  string(REPLACE ":" ";" asset ${asset})
  list(GET asset 0 file)
  list(GET asset 1 constant)
  file(READ page/${file} text)
  string(APPEND assets "inline constexpr std::string_view ${constant} = R\"asset(${text})asset\";\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/${file})
endforeach()
file(CONFIGURE OUTPUT page_assets.h CONTENT "@assets@}\n" @ONLY)

podloop_library(agent_debug agent_cluster agent_plugins_registry agent_releases agent_sources agent_stats agent_why)
