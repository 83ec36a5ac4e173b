# The man page and completion scripts, which the command prints about itself.
if(CMAKE_CROSSCOMPILING OR VMPROF_SANITIZE)
  return()
endif()

set(share ${PROJECT_BINARY_DIR}/share)
function(vmprof_printed path)
  get_filename_component(folder ${share}/${path} DIRECTORY)
  file(MAKE_DIRECTORY ${folder})
  add_custom_command(OUTPUT ${share}/${path} COMMAND vmprof ${ARGN} > ${share}/${path} DEPENDS vmprof)
  set(printed ${printed} ${share}/${path} PARENT_SCOPE)
endfunction()

vmprof_printed(man/man1/vmprof.1 man)
vmprof_printed(bash-completion/completions/vmprof completion bash)
vmprof_printed(zsh/site-functions/_vmprof completion zsh)
vmprof_printed(fish/vendor_completions.d/vmprof.fish completion fish)
add_custom_target(manual ALL DEPENDS ${printed})

if(SKBUILD)
  install(DIRECTORY ${share} DESTINATION ${SKBUILD_DATA_DIR})
else()
  install(DIRECTORY ${share}/ TYPE DATA)
endif()
