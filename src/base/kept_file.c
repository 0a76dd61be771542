/* Descriptors that are known again by their inodes. */
#include "base/kept_file.h"

#include <sys/stat.h>
#include <unistd.h>

struct mg_kept_file mg_kept_file_of(int number)
{
    struct stat status;
    if (number < 0 || fstat(number, &status) != 0)
        return (struct mg_kept_file){.number = -1};
    return (struct mg_kept_file){number, status.st_dev, status.st_ino};
}

int mg_kept_file_number(const struct mg_kept_file *file)
{
    struct mg_kept_file now = mg_kept_file_of(file->number);
    return now.device == file->device && now.inode == file->inode ? now.number : -1;
}

void mg_kept_file_close(const struct mg_kept_file *file)
{
    if (mg_kept_file_number(file) >= 0)
        close(file->number);
}
