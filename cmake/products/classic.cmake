# Classic files name the system that wrote them, in the original's words.
string(TOLOWER ${CMAKE_SYSTEM_NAME} classic_os)
string(REPLACE darwin "mac os x" classic_os "${classic_os}")
string(REPLACE windows win64 classic_os "${classic_os}")
set_source_files_properties(src/formats/classic/writer.c PROPERTIES
                            COMPILE_DEFINITIONS "VP_CLASSIC_OS=\"${classic_os}\"")
