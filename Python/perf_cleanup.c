// Removes the maps and dumps of this user's ended processes, oldest first.

#include "pyconfig.h"

#include "pycore_perf_space.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <time.h>
#include <unistd.h>

// A file is old once this long has passed since its last write.
#define OLD_SECONDS (15 * 60)
#define OLD_FILES 1000
// The budget for files of any age, and its share of the file system.
#define TOTAL_BYTES ((int64_t)1 << 30)
#define TOTAL_SHARE 10

// The signature is the first name, which in a jitdump follows the trampoline.
#define HEAD_SIZE 1024
#define NAME_SIZE 24

typedef struct {
    int64_t bytes;
    int64_t files;
} Usage;

typedef struct {
    struct timespec written;
    int64_t bytes;
    ino_t inode;
    char name[NAME_SIZE]; // emptied once the file is removed
} File;

typedef struct {
    int folder;
    int ledger;
    File *files; // of ended processes
    size_t count;
    size_t capacity;
    Usage live;
} Survey;

static int64_t
smaller(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static int64_t
larger(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static Usage
plus(Usage usage, const File *file)
{
    return (Usage){usage.bytes + file->bytes, usage.files + 1};
}

static bool
exceeds(Usage usage, Usage budget, int eighths)
{
    return usage.bytes > budget.bytes / 8 * eighths ||
           usage.files > budget.files / 8 * eighths;
}

// The PID in perf-PID.map or jit-PID.dump, or 0.
static pid_t
pid_in(const char *name)
{
    bool is_map = strncmp(name, "perf-", 5) == 0;
    if ((!is_map && strncmp(name, "jit-", 4) != 0) ||
        strlen(name) >= NAME_SIZE) {
        return 0;
    }
    char *end = NULL;
    long pid = strtol(name + (is_map ? 5 : 4), &end, 10);
    bool matches = strcmp(end, is_map ? ".map" : ".dump") == 0;
    return matches && pid > 0 && pid <= INT32_MAX ? (pid_t)pid : 0;
}

static bool
is_plain_file_of_ours(int folder, const char *name, struct stat *status)
{
    return fstatat(folder, name, status, AT_SYMLINK_NOFOLLOW) == 0 &&
           S_ISREG(status->st_mode) && status->st_uid == geteuid() &&
           status->st_nlink == 1;
}

static int
open_entry(int folder, const char *name)
{
    return openat(folder, name,
                  O_RDONLY | O_CLOEXEC | O_NOATIME | O_NOCTTY | O_NOFOLLOW |
                      O_NONBLOCK);
}

static bool
has_signature(int fd)
{
    static const char signature[] = "py::" _PyPerf_SIGNATURE ":";
    static char head[HEAD_SIZE];
    ssize_t size = read(fd, head, sizeof(head));
    return size > 0 &&
           memmem(head, (size_t)size, signature, sizeof(signature) - 1);
}

// A live process holds a shared lock on its file, in any PID namespace. It
// loses that at exec, so a process that we can see by its PID counts too.
static bool
lock_if_ended(int fd, const char *name)
{
    return kill(pid_in(name), 0) < 0 && errno == ESRCH &&
           flock(fd, LOCK_EX | LOCK_NB) == 0;
}

static void
examine(Survey *survey, const char *name)
{
    static struct stat status;
    if (pid_in(name) == 0 ||
        !is_plain_file_of_ours(survey->folder, name, &status)) {
        return;
    }
    int fd = open_entry(survey->folder, name);
    if (fd < 0) {
        return;
    }
    bool is_ours = has_signature(fd);
    bool has_ended = is_ours && lock_if_ended(fd, name);
    close(fd);
    File file = {status.st_mtim,
                 larger(status.st_size, status.st_blocks * 512), status.st_ino,
                 ""};
    if (!has_ended) {
        survey->live = is_ours ? plus(survey->live, &file) : survey->live;
        return;
    }
    if (survey->count == survey->capacity) {
        size_t capacity = 2 * survey->capacity + 64;
        File *files = realloc(survey->files, capacity * sizeof(File));
        if (files == NULL) {
            return;
        }
        survey->files = files;
        survey->capacity = capacity;
    }
    memcpy(file.name, name, strlen(name) + 1);
    survey->files[survey->count++] = file;
}

static int
newest_first(const void *first, const void *second)
{
    struct timespec a = ((const File *)first)->written;
    struct timespec b = ((const File *)second)->written;
    int64_t order =
        a.tv_sec != b.tv_sec ? b.tv_sec - a.tv_sec : b.tv_nsec - a.tv_nsec;
    return (order > 0) - (order < 0);
}

static bool
is_kept_by_a_profiler(int ledger, const File *file)
{
    struct flock range = {.l_type = F_WRLCK,
                          .l_whence = SEEK_SET,
                          .l_start = file->written.tv_sec,
                          .l_len = 1};
    return fcntl(ledger, F_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}

// A new process may have taken the file over since the survey.
static bool
remove_file(const Survey *survey, const File *file)
{
    static struct stat status;
    if (is_kept_by_a_profiler(survey->ledger, file)) {
        return false;
    }
    int fd = open_entry(survey->folder, file->name);
    if (fd < 0) {
        return errno == ENOENT;
    }
    bool removed =
        lock_if_ended(fd, file->name) &&
        is_plain_file_of_ours(survey->folder, file->name, &status) &&
        status.st_ino == file->inode &&
        status.st_mtim.tv_sec == file->written.tv_sec &&
        unlinkat(survey->folder, file->name, 0) == 0;
    close(fd);
    return removed;
}

static Usage
old_budget(void)
{
    int64_t bytes_each = _PyPerf_KEEP_DEFAULT / OLD_FILES;
    return (Usage){_PyPerf_Keep, _PyPerf_Keep / bytes_each};
}

static Usage
total_budget(int folder)
{
    static struct statfs disk;
    Usage budget = {TOTAL_BYTES, INT64_MAX};
    if (fstatfs(folder, &disk) == 0) {
        int64_t size = (int64_t)disk.f_blocks * disk.f_bsize;
        if (size > 0) {
            budget.bytes = smaller(budget.bytes, size / TOTAL_SHARE);
        }
        if (disk.f_files > 0) {
            budget.files = (int64_t)(disk.f_files / TOTAL_SHARE);
        }
    }
    if (_PyPerf_Keep > _PyPerf_KEEP_DEFAULT) {
        budget.bytes = larger(budget.bytes, _PyPerf_Keep);
    }
    return budget;
}

// Goes down to three quarters of each budget, so that many processes share the
// cost of one survey. Young files count against the budget for old ones, which
// they will soon need. Returns what is left.
static Usage
trim(Survey *survey, Usage total, time_t now)
{
    Usage seen = {0};
    Usage kept = {0};
    for (size_t i = 0; i < survey->count; i++) {
        File *file = &survey->files[i];
        seen = plus(seen, file);
        bool is_old = now - file->written.tv_sec >= OLD_SECONDS;
        bool must_go = exceeds(seen, total, 6) ||
                       (is_old && exceeds(seen, old_budget(), 6));
        if (must_go && remove_file(survey, file)) {
            file->name[0] = '\0';
        }
        else {
            kept = plus(kept, file);
        }
    }
    return kept;
}

// When the files that are left will have aged into more than the budget.
static int64_t
time_of_overflow(const Survey *survey, time_t now)
{
    Usage aged = {0};
    for (size_t i = survey->count; i-- > 0;) {
        const File *file = &survey->files[i];
        aged = file->name[0] != '\0' ? plus(aged, file) : aged;
        if (exceeds(aged, old_budget(), 8)) {
            int64_t when = smaller(file->written.tv_sec, now) + OLD_SECONDS;
            return larger(when, now + 1);
        }
    }
    return now + OLD_SECONDS;
}

static _PyPerfCredit
credit_after(const Survey *survey, Usage kept, Usage total, time_t now)
{
    // Live processes may end at any time.
    Usage all = {kept.bytes + survey->live.bytes,
                 kept.files + survey->live.files};
    _PyPerfCredit credit = {larger(total.bytes - all.bytes, total.bytes / 16),
                            larger(total.files - all.files, total.files / 16),
                            INT64_MAX};
    Usage old = old_budget();
    if (exceeds(all, old, 7)) {
        // New files cannot be old before then. Their number is bounded so
        // that the next survey takes at most five times as long as this one.
        credit.until = time_of_overflow(survey, now);
        credit.files = smaller(credit.files, 4 * larger(all.files, OLD_FILES));
    }
    else {
        credit.bytes = smaller(credit.bytes, old.bytes - all.bytes);
        credit.files = smaller(credit.files, old.files - all.files);
    }
    return credit;
}

_PyPerfCredit
_PyPerf_RemoveOldFiles(int ledger)
{
    DIR *folder = opendir("/tmp");
    if (folder == NULL) {
        return (_PyPerfCredit){0};
    }
    Survey survey = {.folder = dirfd(folder), .ledger = ledger};
    for (struct dirent *entry; (entry = readdir(folder)) != NULL;) {
        examine(&survey, entry->d_name);
    }
    if (survey.count > 0) {
        qsort(survey.files, survey.count, sizeof(File), newest_first);
    }
    time_t now = time(NULL);
    Usage total = total_budget(survey.folder);
    Usage kept = trim(&survey, total, now);
    _PyPerfCredit credit = credit_after(&survey, kept, total, now);
    free(survey.files);
    closedir(folder);
    return credit;
}
