#include "cli/via.h"

#include "base/parse.h"
#include "cli/subprocess.h"

#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#ifndef WEFT_COMPONENTS
#define WEFT_COMPONENTS
#endif

/* The Open MPIs that components were built for. */
static const struct build {
    const char *version, *directory;
    const char *library; /* its libmpi, which then had this size and time */
    off_t size;
    time_t changed;
} builds[] = {WEFT_COMPONENTS{0}};

struct path installed_provider(void)
{
    return installed_file(WEFT_PROVIDER_DIR "/libweft-fi.so");
}

static bool is_same_series(const char *version, const char *other)
{
    return strncmp(version, other, (size_t)(strrchr(version, '.') + 1 - version)) == 0;
}

/* Where the loader would find a bare name: on LD_LIBRARY_PATH, in /usr/local, or else in the
 * system's place. */
static struct path locate(struct path library, const char *in_system)
{
    struct path places = path_format("%.4000s:/usr/local/lib", variable("LD_LIBRARY_PATH"));
    struct span rest = span_of(places.text), directory;
    if (strchr(library.text, '/'))
        return library;
    while (rest.length > 0) {
        span_split(&rest, ':', &directory);
        struct path file =
            path_format("%.*s/%s", (int)directory.length, directory.start, library.text);
        if (access(file.text, F_OK) == 0)
            return file;
    }
    return path_format("%s", starts_with(in_system, "/usr/lib") ? in_system : "");
}

/* Its table of sections comes last. */
static bool is_whole_library(const char *path)
{
    Elf64_Ehdr header;
    struct stat facts;
    FILE *file = fopen(path, "re");
    bool is_whole = file && fread(&header, sizeof header, 1, file) == 1 &&
                    fstat(fileno(file), &facts) == 0 &&
                    memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 &&
                    header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr) <= (uint64_t)facts.st_size;
    if (file)
        fclose(file);
    return is_whole;
}

/* That spares loading it, which takes 150 ms where it links PSM2. */
static bool is_built_against(const struct build *build, const struct launcher *launcher)
{
    struct stat facts;
    return equal(build->version, launcher->version) &&
           stat(locate(launcher_library(launcher), build->library).text, &facts) == 0 &&
           facts.st_size == build->size && facts.st_mtime == build->changed;
}

/* Otherwise the component itself judges, loaded beside the launcher's library. */
static const char *misfit(const struct build *build, const struct launcher *launcher)
{
    static char reason[PATH_MAX];
    struct path file = path_format("%s/mca_pml_weft.so", build->directory);
    struct path component = installed_file(file.text), judge = installed_file(WEFT_FIT);
    if (access(component.text, R_OK) != 0) {
        snprintf(reason, sizeof reason, "%.256s is missing from this install", file.text);
        return reason;
    }
    if (is_built_against(build, launcher) && is_whole_library(component.text))
        return NULL;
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
