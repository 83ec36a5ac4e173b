if(APPLE)
  # CMake sets the first only if it runs on a Mac. zig cannot link a bundle, and dlopen takes either.
  set(CMAKE_SHARED_LIBRARY_RUNTIME_C_FLAG -Wl,-rpath,)
  set(CMAKE_SHARED_MODULE_CREATE_C_FLAGS -dynamiclib)
endif()
