// The rules for a profiler's file in /tmp, shared by both backends.
//
// Every function here needs the lock, and none needs an interpreter. Those
// that return int give 0, or -1 with the cause in _PyPerf_LastError.

#ifndef Py_INTERNAL_PERF_FILE_H
#define Py_INTERNAL_PERF_FILE_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#include "pycore_perf_error.h"

typedef struct {
    pid_t pid; // whose file this is; 0 until it is first opened
    int fd;    // may since have been closed, or reused, by the program
    dev_t device;
    ino_t inode;
    off_t size;        // as of our last write
    off_t header_size; // while that is all, the file names nothing
    off_t charged;     // the size that the budgets have been told of
    // Keeps the inode's number from being reused, and our lock on the file
    // from ending when the program closes the descriptor.
    void *mapping;
    bool is_nameless; // in memory, and not in /tmp
    char path[_PyPerf_PATH_MAX];
} _PyPerfFile;

// Opens this process's file, /tmp/<prefix><pid><suffix>, as *file, and maps
// it with the given protection. Returns 1 when that is the file that *old
// stands for, with nothing missing: *file then takes the place of *old.
// It is nameless if *old is.
int _PyPerfFile_Open(_PyPerfFile *file, const _PyPerfFile *old,
                     const char *prefix, const char *suffix, int protection);

// Whether the descriptor still leads to this process's file, and the file is
// neither deleted nor truncated. Must come before each batch of appends.
bool _PyPerfFile_IsCurrent(_PyPerfFile *file);

// Whether a profiler would find the file whole. Opens nothing.
bool _PyPerfFile_IsInPlace(_PyPerfFile *file);

// Appends all of the data or none of it.
int _PyPerfFile_Append(_PyPerfFile *file, const char *data, size_t size);

// Closes the descriptor, if it is still ours. The file can be opened again.
void _PyPerfFile_Close(_PyPerfFile *file);

// Closes the descriptor and forgets the file.
void _PyPerfFile_Release(_PyPerfFile *file);

// The same, but first removes the file if it names nothing.
void _PyPerfFile_Discard(_PyPerfFile *file);

// Appends the lines that `from` had as of our last write.
int _PyPerfFile_Copy(_PyPerfFile *to, const _PyPerfFile *from);

// Appends the lines of any regular file.
int _PyPerfFile_CopyPath(_PyPerfFile *to, const char *path);

#endif
