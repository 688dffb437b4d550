// Preloaded into a node, this makes its syncs slow or fail. The files in the folder $DISK_FAULTS say how:
//
//   slow          each sync takes 100 ms
//   no-folders    a folder cannot be synced, as on some network file systems
//   fail-once     the next sync of a file fails, and this file goes
//   hold-files    a sync of a file waits, and makes the file `held`
//   hold-out      the same for a folder named `out`

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static int is_out(int descriptor) {
    char link[64], path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    return readlink(link, path, sizeof path - 1) > 0 && strcmp(basename(path), "out") == 0;
}

int fsync(int descriptor) {
    int faults = open(getenv("DISK_FAULTS"), O_DIRECTORY | O_CLOEXEC), error = 0;
    struct stat status;
    int is_folder = fstat(descriptor, &status) == 0 && S_ISDIR(status.st_mode);
    if (faccessat(faults, "slow", F_OK, 0) == 0) usleep(100000);
    while ((!is_folder || is_out(descriptor)) && faccessat(faults, is_folder ? "hold-out" : "hold-files", F_OK, 0) == 0) {
        close(openat(faults, "held", O_CREAT | O_WRONLY, 0644));
        usleep(10000);
    }
    if (is_folder && faccessat(faults, "no-folders", F_OK, 0) == 0) error = EINVAL;
    if (!is_folder && unlinkat(faults, "fail-once", 0) == 0) error = EIO;
    close(faults);
    errno = error;
    return error ? -1 : syscall(SYS_fsync, descriptor);
}
