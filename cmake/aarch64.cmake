# A toolchain file for Debian's cross compiler. PKG_CONFIG_LIBDIR and PKG_CONFIG_SYSROOT_DIR lead
# to the target's libraries.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
# What those libraries need in turn has to be there only on the target.
set(CMAKE_EXE_LINKER_FLAGS_INIT -Wl,--allow-shlib-undefined)
# Debian keeps OpenSSL's configuration there, and pkg-config does not name it.
set(CMAKE_C_FLAGS_INIT "-isystem $ENV{PKG_CONFIG_SYSROOT_DIR}/usr/include/aarch64-linux-gnu")
