dnl cpython-perf's checks. One hook includes this file in CPython's
dnl configure.ac, once the compiler and its flags are settled.

AC_MSG_CHECKING([for a target with a perf trampoline])
dnl Ask the compiler: it knows the target when cross-compiling, and x32 and
dnl ILP32 have the same triplets but other frame records.
AC_COMPILE_IFELSE([AC_LANG_SOURCE([[
#if !defined(__linux__) || defined(__ANDROID__) || !defined(__LP64__) || \
    !(defined(__x86_64__) || defined(__AARCH64EL__))
#error no trampoline
#endif
]])], [perf_target=yes], [perf_target=no])
AC_MSG_RESULT([$perf_target])

AC_ARG_WITH([frame-pointers],
  [AS_HELP_STRING([--without-frame-pointers],
    [omit frame pointers; profilers then need DWARF mode (default is to keep them)])],
  [], [with_frame_pointers=$perf_target])

AS_VAR_IF([with_frame_pointers], [no], [], [
  dnl In BASECFLAGS, which sysconfig passes on to extension builds.
  AS_VAR_APPEND([BASECFLAGS], [" -fno-omit-frame-pointer"])
  AS_VAR_IF([perf_target], [yes],
    [AS_VAR_APPEND([BASECFLAGS], [" -mno-omit-leaf-frame-pointer"])])
])

dnl The perf map's C API exists everywhere; activation needs the trampoline.
perf_parts="api arena cleanup code error file lock map names options output"
perf_parts="$perf_parts remote space table tasks text trampoline"
PERF_OBJS=
AS_VAR_IF([perf_target], [yes], [
  AC_DEFINE([PY_HAVE_PERF_TRAMPOLINE], [1],
    [Define to 1 if profilers can be shown Python frames on this target.])
  perf_parts="$perf_parts block entry jitdump lines stack tick under unwind"
  PERF_OBJS=Objects/asm_trampoline.o
])
for perf_part in $perf_parts; do
  PERF_OBJS="$PERF_OBJS Python/perf_$perf_part.o"
done
AC_SUBST([PERF_OBJS])

dnl perfprof's sampler. Without libdw, it is left out and perfprof says so.
PERF_SAMPLER=no
AS_VAR_IF([perf_target], [yes], [
  AC_CHECK_HEADER([elfutils/libdwelf.h],
    [AC_CHECK_LIB([dw], [dwelf_elf_gnu_build_id], [PERF_SAMPLER=yes], [], [-lelf])])
])
AC_SUBST([PERF_SAMPLER])

m4_include([configure.tuning.ac])

PERF_RULES=$srcdir/Makefile.perf.in
AC_SUBST_FILE([PERF_RULES])
