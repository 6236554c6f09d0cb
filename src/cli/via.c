#include "cli/via.h"

#include "cli/subprocess.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#ifndef WEFT_COMPONENTS
#define WEFT_COMPONENTS
#endif

/* The Open MPIs that components were built for. */
static const struct build {
    const char *version, *directory;
} builds[] = {WEFT_COMPONENTS{NULL, NULL}};

struct path installed_provider(void)
{
    return installed_file(WEFT_PROVIDER_DIR "/libweft-fi.so");
}

static bool is_same_series(const char *version, const char *other)
{
    return strncmp(version, other, (size_t)(strrchr(version, '.') + 1 - version)) == 0;
}

/* The component itself judges, loaded beside the launcher's library. */
static const char *misfit(const struct build *build, const struct launcher *launcher)
{
    static char reason[PATH_MAX];
    struct path file = path_format("%s/mca_pml_weft.so", build->directory);
    struct path component = installed_file(file.text), judge = installed_file(WEFT_FIT);
    if (access(component.text, R_OK) != 0) {
        snprintf(reason, sizeof reason, "%.256s is missing from this install", file.text);
        return reason;
    }
    struct path library = launcher_library(launcher);
    struct answer answer = subprocess_ask(
        (const char *[]){judge.text, library.text, launcher->version, component.text, NULL});
    if (answer.status == 0)
        return NULL;
    snprintf(reason, sizeof reason, "%.1024s", answer_after(&answer, "misfit:"));
    return reason[0] != '\0' ? reason : "the direct component crashed in this Open MPI";
}

static const char *name_builds(void)
{
    static char reason[256];
    if (!builds[0].version)
        return "this weft was built without the direct component";
    strcpy(reason, "the direct component was built for Open MPI ");
    for (const struct build *build = builds; build->version; build++)
        snprintf(reason + strlen(reason), sizeof reason - strlen(reason), "%s%s",
                 build > builds ? " and " : "", build->version);
    return reason;
}

/* A build for the very same version, or else for its series. */
static const struct build *nearest_build(const char *version)
{
    const struct build *nearest = NULL;
    for (const struct build *build = builds; build->version; build++)
        if (equal(build->version, version) || (!nearest && is_same_series(build->version, version)))
            nearest = build;
    return nearest;
}

const char *component_obstacle(const struct launcher *launcher, struct path *search_path)
{
    if (launcher->mpi != OPEN_MPI)
        return "the direct component is for Open MPI alone";
    const struct build *build = nearest_build(launcher->version);
    if (!build)
        return name_builds();
    const char *reason = misfit(build, launcher);
    if (reason)
        return reason;
    /* Each Open MPI reads these two words as its own directories. */
    const char *others =
        variable(getenv(LONG_COMPONENT_PATH) ? LONG_COMPONENT_PATH : COMPONENT_PATH);
    *search_path = path_format("%s:%s", installed_file(build->directory).text,
                               others[0] != '\0' ? others : "SYSTEM_DEFAULT:USER_DEFAULT");
    return NULL;
}
