/* Ends a file that has been made from a timeline. */
#include <unistd.h>

#include "base/path.h"
#include "timeline/timeline.h"

bool mg_timeline_end_output(FILE *file, const char *path, struct mg_error *error)
{
    if (mg_path_end_output(file, path, error))
        return true;
    int result MG_UNUSED = truncate(path, 0); /* It may be a pipe or a device. */
    return false;
}
