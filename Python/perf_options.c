// Reads the -X perf options and their environment variables.

#include "Python.h"

#include "pycore_perf.h"
#include "pycore_perf_space.h"

// Quotes survive in the env files of container engines, as does a CR.
#define PADDING " \t\r\n\"'"
#define LONGEST_VALUE 64

typedef enum {
    UNSET,
    NO,
    YES,
    FIRST // only for lines
} Setting;

static bool
is_one_of(const char *value, size_t size, const char *const *words)
{
    for (; *words != NULL; words++) {
        if (strlen(*words) == size &&
            PyOS_strnicmp(value, *words, (Py_ssize_t)size) == 0) {
            return true;
        }
    }
    return false;
}

// Skips the padding at both ends, and returns the size of what is left.
static size_t
trim(const char **value)
{
    *value += strspn(*value, PADDING);
    size_t size = strlen(*value);
    while (size > 0 && strchr(PADDING, (*value)[size - 1]) != NULL) {
        size--;
    }
    return size;
}

static void
ignore(const char *kind, const char *name, const char *value, size_t size,
       const char *advice)
{
    char shown[LONGEST_VALUE + 1];
    _PyPerfText text = {value, size, 1};
    *_PyPerfText_Write(shown, &text, LONGEST_VALUE) = '\0';
    _PyPerf_Warn("ignoring %s%s=%s; use %s", kind, name, shown, advice);
}

// `kind` says where the value comes from, or is NULL for no warning.
static Setting
parse(const char *kind, const char *name, const char *value, Setting if_empty)
{
    static const char *const yes[] = {"true", "yes",    "on",      "y",
                                      "t",    "enable", "enabled", NULL};
    static const char *const no[] = {"false", "no",      "off",      "n",
                                     "f",     "disable", "disabled", NULL};
    static const char *const first[] = {"first", NULL};
    size_t size = trim(&value);
    if (size == 0) {
        return if_empty;
    }
    char *end = NULL;
    long number = strtol(value, &end, 10);
    if (end == value + size) {
        return number != 0 ? YES : NO;
    }
    if (is_one_of(value, size, yes)) {
        return YES;
    }
    if (is_one_of(value, size, no)) {
        return NO;
    }
    if (strcasestr(name, "lines") != NULL && is_one_of(value, size, first)) {
        return FIRST;
    }
    if (kind != NULL) {
        ignore(kind, name, value, size,
               "1, true, yes or on, or 0, false, no or off");
    }
    return UNSET;
}

static Setting
read_variable(const PyConfig *config, const char *name)
{
    const char *value = config->use_environment ? getenv(name) : NULL;
    return value != NULL ? parse("", name, value, UNSET) : UNSET;
}

// The last one counts, as in sys._xoptions.
static Setting
read_option(const PyConfig *config, const char *name, bool warn)
{
    size_t size = strlen(name);
    for (Py_ssize_t i = config->xoptions.length - 1; i >= 0; i--) {
        char option[LONGEST_VALUE + 1] = "";
        const wchar_t *item = config->xoptions.items[i];
        for (size_t j = 0; j < LONGEST_VALUE && item[j] != L'\0'; j++) {
            option[j] = (char)(item[j] < 0x80 ? item[j] : L'?');
        }
        if (strcmp(option, name) == 0) {
            return YES;
        }
        if (strncmp(option, name, size) == 0 && option[size] == '=') {
            return parse(warn ? "-X " : NULL, name, option + size + 1, YES);
        }
    }
    return UNSET;
}

int
_PyPerf_ReadOptions(const PyConfig *config)
{
    // Any -X option beats any variable, and at each level the jitdump beats
    // the map. -X perf=0 switches both off.
    Setting jitdump = read_option(config, "perf_jit", true);
    Setting map = read_option(config, "perf", true);
    if (jitdump != YES && map == UNSET) {
        map = read_variable(config, "PYTHONPERFSUPPORT");
        if (jitdump == UNSET) {
            jitdump = read_variable(config, "PYTHON_PERF_JIT_SUPPORT");
        }
    }
    if (jitdump == YES) {
        return _PyPerf_JITDUMP;
    }
    return map == YES ? _PyPerf_MAP : _PyPerf_OFF;
}

// As for the backends, -X perf=0 overrides the variable.
static Setting
read_feature(const PyConfig *config, const char *option, const char *variable)
{
    Setting setting = read_option(config, option, true);
    bool is_open =
        setting == UNSET && read_option(config, "perf", false) != NO;
    return is_open ? read_variable(config, variable) : setting;
}

_PyPerfFeatures
_PyPerf_ReadFeatures(const PyConfig *config)
{
    Setting lines = read_feature(config, "perf_lines", "PYTHON_PERF_LINES");
    Setting tasks = read_feature(config, "perf_tasks", "PYTHON_PERF_TASKS");
    _PyPerfDetail detail = lines == YES     ? _PyPerf_LINES
                           : lines == FIRST ? _PyPerf_FIRST_LINES
                                            : _PyPerf_FUNCTIONS;
    return (_PyPerfFeatures){detail, tasks == YES};
}

// "all", or a size such as 0, 512k, 256M, 1.5 GiB.
int64_t
_PyPerf_ReadKeep(const PyConfig *config)
{
    static const char name[] = "PYTHON_PERF_KEEP";
    static const char *const all[] = {"all", "everything", "unlimited", NULL};
    static const char *const bytes[] = {"", "b", "ib", NULL};
    static const char units[] = "kmgt";
    const char *value = config->use_environment ? getenv(name) : NULL;
    size_t size = value != NULL ? trim(&value) : 0;
    if (size == 0) {
        return _PyPerf_KEEP_DEFAULT;
    }
    if (is_one_of(value, size, all)) {
        return _PyPerf_KEEP_ALL;
    }
    const char *end = value + size;
    const char *at = value;
    double number = 0;
    for (; at < end && Py_ISDIGIT(*at); at++) {
        number = 10 * number + (*at - '0');
    }
    if (at > value && at < end && *at == '.') {
        double weight = 1;
        for (at++; at < end && Py_ISDIGIT(*at); at++) {
            weight /= 10;
            number += weight * (*at - '0');
        }
    }
    bool has_digits = at > value;
    at += at < end && *at == ' ';
    const char *unit = at < end ? strchr(units, Py_TOLOWER(*at)) : NULL;
    if (unit != NULL) {
        number *= (double)((int64_t)1 << 10 * (unit - units + 1));
        at++;
    }
    if (has_digits && number < 0x1p60 &&
        is_one_of(at, (size_t)(end - at), bytes)) {
        return (int64_t)number;
    }
    // Whoever set this wanted files kept, so none is removed.
    ignore("", name, value, size, "all, or a size such as 256M");
    return _PyPerf_KEEP_ALL;
}
