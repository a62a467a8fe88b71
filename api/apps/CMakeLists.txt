podloop_library(api_apps api_schema)
