// Leaves room in /tmp for others, and decides when old files must go.
//
// Listing /tmp is too slow for every start and fork. So each clean-up works
// out how much may be added before the next, and a user's processes count that
// credit down in a small shared file, the ledger. It is only a hint: losing it
// costs one clean-up.

#include "pyconfig.h"

#include "pycore_perf_space.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <time.h>
#include <unistd.h>

#include "pycore_perf_error.h"
#include "pycore_perf_lock.h"

#define RESERVED_BYTES ((int64_t)64 << 20)
#define RESERVED_INODES 1024
#define RESERVED_SHARE 4

// Where there can be no ledger, one new file in this many cleans up.
#define BLIND_INTERVAL 61

int64_t _PyPerf_Keep = _PyPerf_KEEP_DEFAULT;

typedef struct {
    int64_t keep; // the budget that the credit was worked out for
    _PyPerfCredit credit;
} Ledger;

static int64_t
reserve(int64_t total, int64_t most)
{
    return total / RESERVED_SHARE < most ? total / RESERVED_SHARE : most;
}

bool
_PyPerfSpace_HasRoom(int fd, int64_t bytes)
{
    static struct statfs disk;
    if (fstatfs(fd, &disk) < 0) {
        return true;
    }
    // A file system with no limit of one kind reports a total of 0 for it.
    int64_t size = (int64_t)disk.f_blocks * disk.f_bsize;
    int64_t left = (int64_t)disk.f_bavail * disk.f_bsize - bytes;
    return (size == 0 || left >= reserve(size, RESERVED_BYTES)) &&
           (int64_t)disk.f_ffree >=
               reserve((int64_t)disk.f_files, RESERVED_INODES);
}

// Returns -1 unless it is a plain file of this user's.
static int
open_ledger(int flags)
{
    static char path[_PyPerf_PATH_MAX];
    static struct stat status;
    uid_t user = geteuid();
    (void)snprintf(path, sizeof(path), "/tmp/" _PyPerf_LEDGER_PREFIX "%u",
                   (unsigned)user);
    // Noting the time of each read would cost as much as the rest.
    flags |=
        O_RDWR | O_CLOEXEC | O_NOATIME | O_NOCTTY | O_NOFOLLOW | O_NONBLOCK;
    int fd = open(path, flags, S_IRUSR | S_IWUSR);
    if (fd < 0) {
        return -1;
    }
    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) ||
        status.st_uid != user || status.st_nlink != 1) {
        close(fd);
        return -1;
    }
    if (status.st_size == 0) {
        (void)fchmod(fd, S_IRUSR | S_IWUSR); // whatever the umask
    }
    return fd;
}

// Takes from the credit. With `may_clean`, renews it once it has run out.
static void
charge(int fd, int64_t bytes, int64_t files, bool may_clean)
{
    Ledger ledger;
    if (pread(fd, &ledger, sizeof(ledger), 0) != (ssize_t)sizeof(ledger)) {
        ledger = (Ledger){.keep = -1};
    }
    _PyPerfCredit *credit = &ledger.credit;
    if (may_clean && (ledger.keep != _PyPerf_Keep || credit->bytes < bytes ||
                      credit->files < files || credit->until <= time(NULL))) {
        if (flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) {
            return; // another process is at it
        }
        ledger = (Ledger){_PyPerf_Keep, _PyPerf_RemoveOldFiles(fd)};
    }
    (void)__builtin_sub_overflow(credit->bytes, bytes, &credit->bytes);
    (void)__builtin_sub_overflow(credit->files, files, &credit->files);
    (void)_PyPerf_Write(fd, &ledger, sizeof(ledger));
}

void
_PyPerfSpace_AddFile(int64_t bytes)
{
    if (_PyPerf_Keep == _PyPerf_KEEP_ALL) {
        return;
    }
    int fd = open_ledger(O_CREAT);
    if (fd >= 0) {
        charge(fd, bytes, 1, true);
        close(fd);
        return;
    }
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    if (errno == ENOSPC || now.tv_nsec % BLIND_INTERVAL == 0) {
        (void)_PyPerf_RemoveOldFiles(-1);
    }
}

void
_PyPerfSpace_AddBytes(int64_t bytes)
{
    int fd = _PyPerf_Keep == _PyPerf_KEEP_ALL ? -1 : open_ledger(0);
    if (fd >= 0) {
        charge(fd, bytes, 0, false);
        close(fd);
    }
}
