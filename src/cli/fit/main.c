/* weft-fit LIBMPI VERSION COMPONENT   Succeeds if that is Open MPI VERSION and the direct component
 * can run in it. Otherwise it prints why not.
 *
 * It is a program of its own because the command's PMIx would take the place of the MPI's. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { TEXT_MAX = 8192 };

static _Noreturn void refuse(const char *reason, const char *detail)
{
    dprintf(STDOUT_FILENO, "misfit: %s%s\n", reason, detail);
    _exit(EXIT_FAILURE);
}

static void check_version(void *library, const char *version)
{
    static char running[TEXT_MAX], expected[TEXT_MAX];
    int (*get_version)(char *, int *) = dlsym(library, "PMPI_Get_library_version");
    int length;
    if (get_version)
        get_version(running, &length);
    running[strcspn(running, ",\n")] = '\0';
    snprintf(expected, sizeof expected, "Open MPI v%s", version);
    if (strcmp(running, expected) != 0)
        refuse("the MPI library at hand is not the launcher's, but ", running);
}

int main(int argc, char **argv)
{
    if (argc != 4)
        refuse("this program is for weft to start", "");
    void *library = dlopen(argv[1], RTLD_LAZY | RTLD_GLOBAL);
    if (!library)
        refuse("cannot load the MPI library: ", dlerror());
    check_version(library, argv[2]);
    void *component = dlopen(argv[3], RTLD_NOW);
    const char *(*misfit)(void) = component ? dlsym(component, "weft_component_misfit") : NULL;
    if (!misfit)
        refuse("cannot load the direct component: ", dlerror());
    if (misfit())
        refuse(misfit(), "");
    _exit(EXIT_SUCCESS); /* a leak checker would report the MPI's leaks */
}
