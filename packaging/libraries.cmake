# What the package says of the libraries in it and of those that it needs.

if(CMAKE_CROSSCOMPILING)
  file(READ ${CMAKE_SYSROOT}/packages packages)
else()
  execute_process(COMMAND dpkg-query --show "--showformat=\${Package} \${source:Package} (= \${source:Version})\n"
                  OUTPUT_VARIABLE packages ERROR_QUIET)
endif()

# libsystemd is loaded at run time, so dpkg-shlibdeps does not see it. Services need nft, and CronJobs time zones.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "init-system-helpers, libsystemd0, nftables, tzdata")
if(CMAKE_CROSSCOMPILING)
  # dpkg-shlibdeps knows only what is installed here.
  string(REGEX MATCH "\nlibc6 glibc \\(= ([0-9.]+)" found "${packages}")
  string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", libc6 (>= ${CMAKE_MATCH_1}), libssl3, libuv1, libyaml-0-2")
  set(CPACK_DEBIAN_PACKAGE_ARCHITECTURE arm64)
else()
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
endif()

# A security update of one of these reaches podloop only when it is built again.
set(built_in libcli11-dev libfmt-dev libspdlog-dev)
if(PODLOOP_STATIC)
  list(APPEND built_in libabsl-dev "libboost-json[0-9.]+-dev" libc-ares-dev libgrpc-dev libprotobuf-dev libre2-dev
       "libstdc[+][+]-[0-9]+-dev" zlib1g-dev)
endif()
set(sources "")
foreach(package IN LISTS built_in)
  if("\n${packages}" MATCHES "\n${package} ([^\n]+)")
    list(APPEND sources "${CMAKE_MATCH_1}")
  endif()
endforeach()
list(JOIN sources ", " sources)
# CPack has no variable for this field, so it follows another.
string(APPEND CPACK_DEBIAN_PACKAGE_SECTION "\nStatic-Built-Using: ${sources}")
