// Opens, checks, appends to and reads back a profiler's file in /tmp.

#include "pyconfig.h"

#include "pycore_perf_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#ifdef __linux__
#  include <sys/sysmacros.h>
#endif

#define SAFE_FLAGS (O_CLOEXEC | O_NOCTTY | O_NONBLOCK)
#define PRIVATE_MODE (S_IRUSR | S_IWUSR)
#define READ_SIZE ((size_t)64 * 1024)

#define HIGH_DESCRIPTOR 768
#define FEW_DESCRIPTORS ((rlim_t)1024)

#ifdef __linux__
static double
seconds(struct timespec time)
{
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

// Whether a file was last written before this process began. Where that
// cannot be told it counts as newer: stale entries do little harm, since each
// process puts its stubs at a random address.
static bool
is_stale(const struct stat *status)
{
    char text[1024];
    int fd = open("/proc/self/stat", O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        return false;
    }
    ssize_t size = read(fd, text, sizeof(text) - 1);
    close(fd);
    text[size < 0 ? 0 : size] = '\0';

    // Field 22 is the start in ticks since boot. Field 2 may hold anything,
    // and ends in a parenthesis.
    const char *field = strrchr(text, ')');
    for (int number = 2; number < 22 && field != NULL; number++) {
        field = strchr(field + 1, ' ');
    }
    if (field == NULL) {
        return false;
    }
    double started =
        (double)strtoull(field, NULL, 10) / (double)sysconf(_SC_CLK_TCK);

    // Files are stamped by a clock that lags by a tick or two.
    struct timespec now;
    struct timespec uptime;
    struct timespec tick;
    clock_gettime(CLOCK_REALTIME, &now);
    clock_gettime(CLOCK_BOOTTIME, &uptime);
    clock_getres(CLOCK_REALTIME_COARSE, &tick);
    double age = seconds(now) - seconds(status->st_mtim) - 2 * seconds(tick);
    return age > seconds(uptime) - started;
}

// An empty file can be made on a full disk, so ask for its first block.
static bool
is_disk_full(int fd)
{
    return fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, 1) < 0 &&
           (errno == ENOSPC || errno == EDQUOT);
}
#else
#  define is_stale(status) false
#  define is_disk_full(fd) false
#endif

static bool
is_same(const _PyPerfFile *file, const struct stat *status)
{
    return file->pid != 0 && status->st_dev == file->device &&
           status->st_ino == file->inode;
}

// fstat() less the times. Once they have been read, Linux stamps the next
// write exactly, which triples its cost.
static int
identify(int fd, struct stat *status)
{
#ifdef STATX_INO
    struct statx found;
    if (statx(fd, "", AT_EMPTY_PATH, STATX_INO | STATX_NLINK | STATX_SIZE,
              &found) == 0) {
        status->st_dev = makedev(found.stx_dev_major, found.stx_dev_minor);
        status->st_ino = found.stx_ino;
        status->st_nlink = found.stx_nlink;
        status->st_size = (off_t)found.stx_size;
        return 0;
    }
#endif
    return fstat(fd, status);
}

static bool
owns_descriptor(const _PyPerfFile *file, struct stat *status)
{
    return file->pid != 0 && file->fd >= 0 &&
           identify(file->fd, status) == 0 && is_same(file, status);
}

static int
check_is_ours(const struct stat *status, const char *path)
{
    if (S_ISLNK(status->st_mode)) {
        return _PyPerf_Fail(ELOOP, "Is a symbolic link", path);
    }
    if (!S_ISREG(status->st_mode)) {
        return _PyPerf_Fail(EEXIST, "Not a regular file", path);
    }
    if (status->st_uid != geteuid()) {
        return _PyPerf_Fail(EPERM, "Owned by another user", path);
    }
    if (status->st_nlink > 1) {
        return _PyPerf_Fail(EMLINK, "Is a hard link to another file", path);
    }
    return 0;
}

// Out of the way, so that the program gets the descriptors it always did.
// Where they are scarce, that is beyond its limit, if that can be lifted.
static int
move_high(int fd)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0) {
        return fd;
    }
    rlim_t lowest = HIGH_DESCRIPTOR;
    bool lifted = false;
    if (limit.rlim_cur <= FEW_DESCRIPTORS) {
        struct rlimit wider = {2 * FEW_DESCRIPTORS, limit.rlim_max};
        lifted = setrlimit(RLIMIT_NOFILE, &wider) == 0;
        lowest = lifted ? FEW_DESCRIPTORS : limit.rlim_cur / 4 * 3;
    }
    int high = fcntl(fd, F_DUPFD_CLOEXEC, (int)lowest);
    if (lifted) {
        setrlimit(RLIMIT_NOFILE, &limit);
    }
    if (high < 0) {
        return fd;
    }
    close(fd);
    return high;
}

// Makes the newly opened file->fd fit to write to. Results as for Open.
static int
claim(_PyPerfFile *file, const _PyPerfFile *old, int protection)
{
    struct stat status;
    if (fstat(file->fd, &status) < 0) {
        return _PyPerf_Fail(errno, NULL, file->path);
    }
    if (check_is_ours(&status, file->path) < 0) {
        return -1;
    }
    file->device = status.st_dev;
    file->inode = status.st_ino;
    file->size = status.st_size;
    if (is_same(old, &status) && old->pid == file->pid &&
        file->size >= old->size) {
        file->mapping = old->mapping;
        return 1;
    }

    if (file->size > 0 && is_stale(&status)) {
        file->size = 0;
        if (ftruncate(file->fd, 0) < 0) {
            return _PyPerf_Fail(errno, NULL, file->path);
        }
    }
    if ((status.st_mode & ~S_IFMT) != PRIVATE_MODE &&
        fchmod(file->fd, PRIVATE_MODE) < 0) {
        return _PyPerf_Fail(errno, NULL, file->path);
    }
    if (file->size == 0 && is_disk_full(file->fd)) {
        return _PyPerf_Fail(errno, NULL, file->path);
    }
    // Nothing reads through this mapping, so truncation cannot raise SIGBUS.
    file->mapping = mmap(NULL, 1, protection, MAP_PRIVATE, file->fd, 0);
    if (file->mapping == MAP_FAILED) {
        const char *cause = errno == EPERM
                                ? "Cannot be mapped, as /tmp is mounted noexec"
                                : NULL;
        _PyPerf_Fail(errno, cause, file->path);
        if (file->size == 0) {
            unlink(file->path);
        }
        return -1;
    }
    return 0;
}

int
_PyPerfFile_Open(_PyPerfFile *file, const _PyPerfFile *old, const char *prefix,
                 const char *suffix, int protection)
{
    *file = (_PyPerfFile){.pid = _PyPerf_ProcessId()};
    (void)snprintf(file->path, sizeof(file->path), "/tmp/%s%d%s", prefix,
                   (int)file->pid, suffix);

    // Merely opening a FIFO or a device has effects. The check that counts
    // is the one on the descriptor.
    struct stat status;
    if (lstat(file->path, &status) == 0 &&
        check_is_ours(&status, file->path) < 0) {
        return -1;
    }
    int fd =
        open(file->path, O_RDWR | O_APPEND | O_CREAT | O_NOFOLLOW | SAFE_FLAGS,
             PRIVATE_MODE);
    if (fd < 0) {
        return _PyPerf_Fail(errno, NULL, file->path);
    }
    file->fd = move_high(fd);
    int result = claim(file, old, protection);
    if (result < 0) {
        close(file->fd);
    }
    return result;
}

bool
_PyPerfFile_IsCurrent(_PyPerfFile *file)
{
    struct stat status;
    if (!owns_descriptor(file, &status)) {
        file->fd = -1;
        return false;
    }
    if (file->pid != _PyPerf_ProcessId() || status.st_nlink == 0 ||
        status.st_size < file->size) {
        return false;
    }
    file->size = status.st_size;
    return true;
}

int
_PyPerfFile_Append(_PyPerfFile *file, const char *data, size_t size)
{
    size_t done = 0;
    while (done < size) {
        ssize_t count = write(file->fd, data + done, size - done);
        if (count > 0) {
            done += (size_t)count;
        }
        else if (count == 0 || errno != EINTR) {
            _PyPerf_Fail(count == 0 ? ENOSPC : errno, NULL, file->path);
            off_t end = lseek(file->fd, 0, SEEK_CUR);
            if (done > 0 && ftruncate(file->fd, end - (off_t)done) < 0) {
                _PyPerf_Fail(errno, NULL, file->path);
            }
            return -1;
        }
    }
    file->size += (off_t)size;
    return 0;
}

void
_PyPerfFile_Close(_PyPerfFile *file)
{
    struct stat status;
    if (owns_descriptor(file, &status)) {
        close(file->fd);
    }
    file->fd = -1;
}

void
_PyPerfFile_Release(_PyPerfFile *file)
{
    if (file->pid != 0) {
        _PyPerfFile_Close(file);
        munmap(file->mapping, 1);
        file->pid = 0;
    }
}

static int
read_descriptor(int fd, off_t size, const char *path, _PyPerfConsumer consume,
                void *context)
{
    static char buffer[READ_SIZE];
    off_t offset = 0;
    while (offset < size) {
        bool last = size - offset <= (off_t)READ_SIZE;
        size_t wanted = last ? (size_t)(size - offset) : READ_SIZE;
        ssize_t count = pread(fd, buffer, wanted, offset);
        if (count != (ssize_t)wanted) {
            return _PyPerf_Fail(count < 0 ? errno : EIO, NULL, path);
        }
        ssize_t taken = consume(context, buffer, wanted, false);
        if (taken == 0) {
            taken = consume(context, buffer, wanted, true);
        }
        if (taken <= 0) {
            return (int)taken;
        }
        offset += taken;
    }
    return 0;
}

// With a `file`, the path must still lead to that file.
static int
read_path(const char *path, const _PyPerfFile *file, _PyPerfConsumer consume,
          void *context)
{
    int fd = open(path, O_RDONLY | SAFE_FLAGS | (file ? O_NOFOLLOW : 0));
    if (fd < 0) {
        return _PyPerf_Fail(errno, NULL, path);
    }
    struct stat status;
    int result = -1;
    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) ||
        (file && !is_same(file, &status))) {
        _PyPerf_Fail(EINVAL, "Not the file that was expected", path);
    }
    else {
        off_t size = file ? file->size : status.st_size;
        result = read_descriptor(fd, size, path, consume, context);
    }
    close(fd);
    return result;
}

int
_PyPerfFile_Read(const _PyPerfFile *file, _PyPerfConsumer consume,
                 void *context)
{
    struct stat status;
    if (owns_descriptor(file, &status)) {
        return read_descriptor(file->fd, file->size, file->path, consume,
                               context);
    }
    return read_path(file->path, file, consume, context);
}

int
_PyPerf_ReadPath(const char *path, _PyPerfConsumer consume, void *context)
{
    return read_path(path, NULL, consume, context);
}
