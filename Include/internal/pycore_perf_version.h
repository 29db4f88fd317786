// The version of cpython-perf itself. The build driver reads it from here.

#ifndef Py_INTERNAL_PERF_VERSION_H
#define Py_INTERNAL_PERF_VERSION_H

#define PY_PERF_FORK_VERSION "0.2.0"

#endif
