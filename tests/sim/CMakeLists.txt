# The simulator has its own copy of the engine: the linker cannot wrap calls that link-time
# optimisation has resolved, assertions stay on, and each basic block is counted. It brings its own
# pools.
set(src ${PROJECT_SOURCE_DIR}/src)
get_target_property(engine_sources weft-engine SOURCES)
list(FILTER engine_sources EXCLUDE REGEX "/base/pool\\.c$")
add_library(sim-engine STATIC ${engine_sources})
target_compile_options(sim-engine PRIVATE -fsanitize-coverage=trace-pc)
target_include_directories(sim-engine PUBLIC ${src})
target_link_libraries(sim-engine PUBLIC PkgConfig::libsodium PkgConfig::libcrypto Threads::Threads
  ${CMAKE_DL_LIBS})
# It has one thread, whose changes of stack would only confuse ThreadSanitizer.
target_compile_options(sim-engine PUBLIC -UNDEBUG -U_FORTIFY_SOURCE -fno-sanitize=thread)
target_link_options(sim-engine PUBLIC -fno-sanitize=thread)

add_executable(weft-sim
  accesses.c buffers.c chaos.c contact.c fiber.c main.c memory.c messages.c network.c process.c
  scale.c scenarios.c system.c world.c)
target_link_libraries(weft-sim PRIVATE sim-engine)
set_target_properties(sim-engine weft-sim PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF)
foreach(symbol
    malloc calloc realloc aligned_alloc asprintf free malloc_trim # memory.c
    EVP_CIPHER_CTX_new EVP_CIPHER_CTX_free # memory.c
    tcp_open tcp_close poller_open poller_close poller_run # system.c
    log_line # world.c
    peer_lose peer_say_goodbye peer_on_gone) # contact.c
  target_link_options(weft-sim PRIVATE LINKER:--wrap=${symbol})
endforeach()

weft_add_test(NAME sim.seeds COMMAND weft-sim seeds 1 2500)
weft_add_test(NAME sim.scenarios COMMAND weft-sim scenarios)
weft_add_test(NAME sim.scale COMMAND weft-sim scale)

add_executable(weft-sim-coll coll/job.c coll/main.c)
target_link_libraries(weft-sim-coll PRIVATE weft-coll)
weft_add_test(NAME sim.coll.seeds COMMAND weft-sim-coll seeds 1 2000)
weft_add_test(NAME sim.coll.bounds COMMAND weft-sim-coll bounds)
