/* Descriptors that are known again by their inodes. */
#include "base/kept_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static struct mg_kept_file identify(int number)
{
    struct stat status;
    if (number < 0 || fstat(number, &status) != 0)
        return (struct mg_kept_file){.number = -1};
    return (struct mg_kept_file){number, status.st_dev, status.st_ino};
}

struct mg_kept_file mg_kept_file_of(int number)
{
    int moved =
        number >= 0 && number <= STDERR_FILENO ? fcntl(number, F_DUPFD_CLOEXEC, STDERR_FILENO + 1) : -1;
    if (moved >= 0)
        close(number);
    return identify(moved >= 0 ? moved : number);
}

int mg_kept_file_number(const struct mg_kept_file *file)
{
    struct mg_kept_file now = identify(file->number);
    return now.device == file->device && now.inode == file->inode ? now.number : -1;
}

void mg_kept_file_close(const struct mg_kept_file *file)
{
    if (mg_kept_file_number(file) >= 0)
        close(file->number);
}
