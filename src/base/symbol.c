/* dladdr() knows only exported names, and a program exports few. The rest are in its file. */
#include "base/symbol.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

struct image {
    const char *bytes;
    size_t size;
};

/* Null unless the file holds all of it. */
static const void *part_of(struct image image, uint64_t offset, uint64_t size)
{
    return offset <= image.size && size <= image.size - offset ? image.bytes + offset : NULL;
}

static const char *search_table(struct image image, const Elf64_Shdr *table,
                                const Elf64_Shdr *strings, uintptr_t address)
{
    const Elf64_Sym *symbols = part_of(image, table->sh_offset, table->sh_size);
    const char *names = part_of(image, strings->sh_offset, strings->sh_size);
    if (!symbols || !names || strings->sh_size == 0 || names[strings->sh_size - 1] != '\0')
        return NULL;
    for (size_t i = 0; i < table->sh_size / sizeof *symbols; i++)
        if (address - symbols[i].st_value < symbols[i].st_size &&
            symbols[i].st_name < strings->sh_size && ELF64_ST_TYPE(symbols[i].st_info) != STT_TLS)
            return names + symbols[i].st_name;
    return NULL;
}

static const char *search_file(struct image image, uintptr_t address)
{
    const Elf64_Ehdr *header = part_of(image, 0, sizeof *header);
    const Elf64_Shdr *sections =
        header ? part_of(image, header->e_shoff, header->e_shnum * sizeof *sections) : NULL;
    for (size_t i = 0; sections && i < header->e_shnum; i++)
        if (sections[i].sh_type == SHT_SYMTAB && sections[i].sh_link < header->e_shnum)
            return search_table(image, &sections[i], &sections[sections[i].sh_link], address);
    return NULL;
}

static struct image map_file(const char *path)
{
    struct stat facts;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return (struct image){0};
    void *bytes = fstat(fd, &facts) == 0
                      ? mmap(NULL, (size_t)facts.st_size, PROT_READ, MAP_PRIVATE, fd, 0)
                      : MAP_FAILED;
    close(fd);
    return bytes == MAP_FAILED ? (struct image){0} : (struct image){bytes, (size_t)facts.st_size};
}

/* A program in C++ has the demangler loaded. Parameters and the compiler's suffixes are dropped. */
static void copy_name(const char *symbol, char *name, size_t size)
{
    char *(*demangle)(const char *, char *, size_t *, int *) =
        strncmp(symbol, "_Z", 2) == 0 ? dlsym(RTLD_DEFAULT, "__cxa_demangle") : NULL;
    char *plain = demangle ? demangle(symbol, NULL, NULL, NULL) : NULL;
    const char *text = plain ? plain : symbol;
    const char *parameters = plain ? strrchr(plain, '(') : strchr(symbol, '.');
    snprintf(name, size, "%.*s", parameters ? (int)(parameters - text) : (int)size, text);
    free(plain);
}

void symbol_name(const void *address, char *name, size_t size)
{
    Dl_info info;
    struct link_map *object;
    if (!dladdr1(address, &info, (void **)&object, RTLD_DL_LINKMAP)) {
        snprintf(name, size, "%p", address);
        return;
    }
    if (info.dli_sname) {
        copy_name(info.dli_sname, name, size);
        return;
    }
    uintptr_t offset = (uintptr_t)address - object->l_addr;
    struct image image = map_file(*object->l_name ? object->l_name : "/proc/self/exe");
    const char *symbol = search_file(image, offset);
    if (symbol)
        copy_name(symbol, name, size);
    else
        snprintf(name, size, "%s+%#zx", basename(info.dli_fname), (size_t)offset);
    if (image.bytes)
        munmap((void *)image.bytes, image.size);
}
