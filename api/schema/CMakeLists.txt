podloop_library(api_schema api api_document)
