/* Finds the parts of an installation, or of a build tree. */
#include "launch/installation.h"

#include <stdlib.h>

#include "base/path.h"

char *mg_installation_find_command(struct mg_error *error)
{
    char *command = realpath("/proc/self/exe", NULL);
    if (!command)
        mg_error_set(error, "cannot find morgana's own executable: %m");
    return command;
}

static char *find_under_prefix(const char *place, struct mg_error *error)
{
    MG_AUTO_FREE char *command = mg_installation_find_command(error);
    if (!command)
        return NULL;
    MG_AUTO_FREE char *commands = mg_path_parent(command);
    MG_AUTO_FREE char *path = mg_text_format("%s/../%s", commands, place);
    char *found = realpath(path, NULL);
    if (!found)
        mg_error_set(error, "cannot find %s (%m): move an installation as a whole, or link to its command",
                     path);
    return found;
}

char *mg_installation_find_library(struct mg_error *error)
{
    char *installed = find_under_prefix("lib/morgana/" MG_LIBRARY_NAME, error);
    return installed ? installed : find_under_prefix("lib/" MG_LIBRARY_NAME, &(struct mg_error){0});
}

char *mg_installation_find_examples(struct mg_error *error)
{
    return find_under_prefix("share/morgana/examples", error);
}
