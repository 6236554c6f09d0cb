# The simulator has its own copy of the mesh: the linker cannot wrap calls that link-time
# optimisation has resolved, and assertions stay on. It brings its own log and pools.
set(src ${PROJECT_SOURCE_DIR}/src)
file(GLOB mesh_sources CONFIGURE_DEPENDS ${src}/proto/mesh/*.c)
add_executable(weft-sim
  chaos.c main.c memory.c network.c peer.c process.c scale.c scenarios.c traffic.c world.c
  ${mesh_sources} ${src}/proto/address.c ${src}/proto/handshake.c ${src}/proto/interface.c
  ${src}/base/buffer.c ${src}/base/copy.c ${src}/base/ip.c ${src}/base/map.c
  ${src}/base/parse.c ${src}/base/tuning.c)
set_target_properties(weft-sim PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF)
target_include_directories(weft-sim PRIVATE ${src})
target_compile_options(weft-sim PRIVATE -UNDEBUG)
target_link_libraries(weft-sim PRIVATE PkgConfig::libsodium)
foreach(symbol malloc calloc realloc aligned_alloc free buffer_slice buffer_read buffer_write)
  target_link_options(weft-sim PRIVATE LINKER:--wrap=${symbol})
endforeach()

weft_add_test(NAME sim.seeds COMMAND weft-sim seeds 1 10000)
weft_add_test(NAME sim.scenarios COMMAND weft-sim scenarios)
weft_add_test(NAME sim.scale COMMAND weft-sim scale)
