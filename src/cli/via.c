#include "cli/via.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <unistd.h>

#ifndef WEFT_OPEN_MPI_VERSION
#define WEFT_OPEN_MPI_VERSION ""
#endif

#define COMPONENT "lib/openmpi/mca_pml_weft.so"

static struct path installed(const char *file)
{
    char self[PATH_MAX];
    if (!realpath("/proc/self/exe", self))
        die(EXIT_FAILURE, "cannot find where weft is installed: %s", strerror(errno));
    return path_format("%s/%s", dirname(dirname(self)), file);
}

struct path installed_provider(void)
{
    return installed(WEFT_PROVIDER_DIR "/libweft-fi.so");
}

const char *component_obstacle(const struct launcher *launcher, struct path *search_path)
{
    static const char built_for[] = WEFT_OPEN_MPI_VERSION;
    struct path component = installed(COMPONENT), others;
    if (launcher->mpi != OPEN_MPI)
        return "the direct component is for Open MPI alone";
    if (built_for[0] == '\0')
        return "this weft was built without the direct component";
    if (!equal(launcher->version, built_for))
        return "the direct component was built for Open MPI " WEFT_OPEN_MPI_VERSION;
    if (access(component.text, R_OK) != 0)
        return COMPONENT " is missing from this install";

    const char *users = getenv("OMPI_MCA_mca_base_component_path");
    if (users && users[0] != '\0')
        others = path_format("%s", users);
    else if (!launcher_component_directory(launcher, &others))
        return "no ompi_info beside the launcher says where its own components are";
    *search_path = path_format("%s:%s", dirname(component.text), others.text);
    return NULL;
}
