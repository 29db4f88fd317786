// Opens, checks, appends to and copies a profiler's file in /tmp.
//
// Buffers are static, since the calling thread may be short of stack.

#include "pyconfig.h"

#include "pycore_perf_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <time.h>
#include <unistd.h>

#include "pycore_perf_lock.h"
#include "pycore_perf_space.h"

#define SAFE_FLAGS (O_CLOEXEC | O_NOCTTY | O_NONBLOCK)
#define PRIVATE_MODE (S_IRUSR | S_IWUSR)

#define HIGH_DESCRIPTOR 768
#define FEW_DESCRIPTORS ((rlim_t)1024)

// Files take space in blocks, so only a write that starts one needs room.
#define BLOCK_SIZE ((off_t)4096)
// The budgets hear of growth ahead of time, in steps of at least this much.
#define CHARGE_STEP ((off_t)64 * 1024)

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
    static char text[1024];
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
    static struct statx found;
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

// Signals are blocked, so nothing else can then run in this process.
static bool
is_only_thread(void)
{
    static struct stat tasks;
    return stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink == 3;
}

// Out of the way, so that the program gets the descriptors it always did.
// Where they are scarce, that is beyond its limit. The limit is lifted only
// where no other thread could set it, or pass it to a child, meanwhile.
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
        lifted = is_only_thread() && setrlimit(RLIMIT_NOFILE, &wider) == 0;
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

// Every live process holds a shared lock on its file. That keeps cleaners
// away, and tells a process with the same PID in another namespace to append.
static void
lock_shared(int fd)
{
    (void)flock(fd, LOCK_SH | LOCK_NB);
}

static off_t
in_blocks(off_t size)
{
    return (size + BLOCK_SIZE - 1) / BLOCK_SIZE * BLOCK_SIZE;
}

static int
check_room(const _PyPerfFile *file, off_t size)
{
    off_t more = in_blocks(file->size + size) - in_blocks(file->size);
    if (more > 0 && !_PyPerfSpace_HasRoom(file->fd, more)) {
        return _PyPerf_Fail(ENOSPC, "No space to spare on its file system",
                            file->path);
    }
    return 0;
}

// Makes the newly opened file->fd fit to write to. Results as for Open.
static int
claim(_PyPerfFile *file, const _PyPerfFile *old, int protection)
{
    static struct stat status;
    if (fstat(file->fd, &status) < 0) {
        return _PyPerf_Fail(errno, NULL, file->path);
    }
    if (check_is_ours(&status, file->path) < 0) {
        return -1;
    }
    file->device = status.st_dev;
    file->inode = status.st_ino;
    file->size = status.st_size;
    bool was_ours = is_same(old, &status) && old->pid == file->pid;
    if (was_ours && file->size >= old->size) {
        file->mapping = old->mapping;
        file->charged = old->charged;
        return 1;
    }

    if (file->size > 0 && !was_ours && is_stale(&status) &&
        (flock(file->fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)) {
        file->size = 0;
        if (ftruncate(file->fd, 0) < 0) {
            return _PyPerf_Fail(errno, NULL, file->path);
        }
    }
    lock_shared(file->fd);
    if ((status.st_mode & ~S_IFMT) != PRIVATE_MODE &&
        fchmod(file->fd, PRIVATE_MODE) < 0) {
        return _PyPerf_Fail(errno, NULL, file->path);
    }
    // A forked child's file starts as large as its parent's.
    if (!file->is_nameless) {
        file->charged = in_blocks(old->size) + CHARGE_STEP;
        _PyPerfSpace_AddFile(file->charged);
    }
    int result = check_room(file, old->pid == file->pid ? 1 : old->size + 1);
    if (result == 0) {
        // Nothing reads through it, so truncation cannot raise SIGBUS.
        file->mapping = mmap(NULL, 1, protection, MAP_PRIVATE, file->fd, 0);
        if (file->mapping == MAP_FAILED) {
            const char *noexec = "Cannot be mapped, as /tmp is mounted noexec";
            result = _PyPerf_Fail(errno, errno == EPERM ? noexec : NULL,
                                  file->path);
        }
    }
    if (result < 0 && file->size == 0 && !file->is_nameless) {
        unlink(file->path);
    }
    return result;
}

static int
open_descriptor(const _PyPerfFile *file)
{
    // Merely opening a FIFO or a device has effects. The check that counts
    // is the one on the descriptor.
    static struct stat status;
    if (!file->is_nameless && lstat(file->path, &status) == 0 &&
        check_is_ours(&status, file->path) < 0) {
        return -1;
    }
    int flags = O_RDWR | O_APPEND | O_CREAT | O_NOFOLLOW | SAFE_FLAGS;
    int fd = file->is_nameless ? memfd_create(file->path, MFD_CLOEXEC)
                               : open(file->path, flags, PRIVATE_MODE);
    return fd < 0 ? _PyPerf_Fail(errno, NULL, file->path) : move_high(fd);
}

int
_PyPerfFile_Open(_PyPerfFile *file, const _PyPerfFile *old, const char *prefix,
                 const char *suffix, int protection)
{
    *file = (_PyPerfFile){.pid = _PyPerf_ProcessId(),
                          .is_nameless = old->is_nameless};
    (void)snprintf(file->path, sizeof(file->path), "/tmp/%s%d%s", prefix,
                   (int)file->pid, suffix);
    file->fd = open_descriptor(file);
    if (file->fd < 0) {
        return -1;
    }
    int result = claim(file, old, protection);
    if (result < 0) {
        close(file->fd);
    }
    return result;
}

static bool
is_intact(const _PyPerfFile *file, const struct stat *status)
{
    return file->pid == _PyPerf_ProcessId() && status->st_size >= file->size &&
           (status->st_nlink > 0 || file->is_nameless);
}

bool
_PyPerfFile_IsInPlace(_PyPerfFile *file)
{
    static struct stat status;
    if (!owns_descriptor(file, &status)) {
        return lstat(file->path, &status) == 0 && is_same(file, &status) &&
               is_intact(file, &status);
    }
    // A cleaner may have held its own lock when we first asked.
    lock_shared(file->fd);
    return is_intact(file, &status);
}

bool
_PyPerfFile_IsCurrent(_PyPerfFile *file)
{
    static struct stat status;
    if (!owns_descriptor(file, &status)) {
        file->fd = -1;
        return false;
    }
    if (!is_intact(file, &status)) {
        return false;
    }
    file->size = status.st_size;
    return true;
}

int
_PyPerfFile_Append(_PyPerfFile *file, const char *data, size_t size)
{
    if (check_room(file, (off_t)size) < 0) {
        return -1;
    }
    size_t done = 0;
    while (done < size) {
        ssize_t count = _PyPerf_Write(file->fd, data + done, size - done);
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
    if (file->size > file->charged && !file->is_nameless) {
        off_t ahead = file->size + file->size / 4 + CHARGE_STEP;
        _PyPerfSpace_AddBytes(ahead - file->charged);
        file->charged = ahead;
    }
    return 0;
}

void
_PyPerfFile_Close(_PyPerfFile *file)
{
    static struct stat status;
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
        file->size = 0;
    }
}

void
_PyPerfFile_Discard(_PyPerfFile *file)
{
    if (file->size == file->header_size && !file->is_nameless &&
        _PyPerfFile_IsInPlace(file)) {
        unlink(file->path);
    }
    _PyPerfFile_Release(file);
}

// One write, so that no other writer can land in the middle of a line. Only
// the kernel reads the mapping, so truncation cannot raise SIGBUS.
static int
copy_descriptor(_PyPerfFile *to, int fd, off_t size, const char *path)
{
    char last = '\n';
    if (size == 0) {
        return 0;
    }
    if (pread(fd, &last, 1, size - 1) != 1) {
        return _PyPerf_Fail(EIO, NULL, path);
    }
    char *lines =
        mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, 0);
    if (lines == MAP_FAILED) {
        return _PyPerf_Fail(errno, NULL, path);
    }
    int result = _PyPerfFile_Append(to, lines, (size_t)size);
    munmap(lines, (size_t)size);
    return result < 0 || last == '\n' ? result
                                      : _PyPerfFile_Append(to, "\n", 1);
}

// With a `from`, the path must still lead to that file.
static int
copy_path(_PyPerfFile *to, const char *path, const _PyPerfFile *from)
{
    int fd = open(path, O_RDONLY | SAFE_FLAGS | (from ? O_NOFOLLOW : 0));
    if (fd < 0) {
        return _PyPerf_Fail(errno, NULL, path);
    }
    static struct stat status;
    int result = -1;
    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) ||
        (from && !is_same(from, &status))) {
        _PyPerf_Fail(EINVAL, "Not the file that was expected", path);
    }
    else {
        off_t size = from ? from->size : status.st_size;
        result = copy_descriptor(to, fd, size, path);
    }
    close(fd);
    return result;
}

int
_PyPerfFile_Copy(_PyPerfFile *to, const _PyPerfFile *from)
{
    static struct stat status;
    if (owns_descriptor(from, &status)) {
        return copy_descriptor(to, from->fd, from->size, from->path);
    }
    return copy_path(to, from->path, from);
}

int
_PyPerfFile_CopyPath(_PyPerfFile *to, const char *path)
{
    return copy_path(to, path, NULL);
}
