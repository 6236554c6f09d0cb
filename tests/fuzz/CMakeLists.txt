# Other builds only compile the targets, so that they cannot fall behind the code.
if(NOT WEFT_SANITIZE MATCHES fuzzer)
  add_library(weft-fuzz OBJECT address.c frames.c handshake.c records.c rig.c settings.c)
  target_link_libraries(weft-fuzz PRIVATE weft-engine)
  return()
endif()

function(weft_add_fuzzer name runs)
  add_executable(fuzz-${name} ${name}.c ${ARGN})
  target_link_libraries(fuzz-${name} PRIVATE weft-engine)
  target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
  # Bad input makes weft complain, so its standard error is closed; reports still show.
  weft_add_test(NAME fuzz.${name}
    COMMAND fuzz-${name} -seed=1 -runs=${runs} -timeout=10 -len_control=10 -close_fd_mask=2)
endfunction()

weft_add_fuzzer(address 200000)
weft_add_fuzzer(records 20000)
weft_add_fuzzer(settings 200000)
weft_add_fuzzer(handshake 30000 rig.c)
weft_add_fuzzer(frames 20000 rig.c)
