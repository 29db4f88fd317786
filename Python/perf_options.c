// Reads -X perf, -X perf_jit and their environment variables.

#include "Python.h"

#include "pycore_perf.h"

// Quotes survive in the env files of container engines, as does a CR.
#define PADDING " \t\r\n\"'"
#define LONGEST_VALUE 64

typedef enum {
    UNSET,
    NO,
    YES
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

static Setting
parse(const char *kind, const char *name, const char *value, Setting if_empty)
{
    static const char *const yes[] = {"true", "yes",    "on",      "y",
                                      "t",    "enable", "enabled", NULL};
    static const char *const no[] = {"false", "no",      "off",      "n",
                                     "f",     "disable", "disabled", NULL};
    value += strspn(value, PADDING);
    size_t size = strlen(value);
    while (size > 0 && strchr(PADDING, value[size - 1]) != NULL) {
        size--;
    }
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
    char shown[LONGEST_VALUE + 1];
    _PyPerfText text = {value, size, 1};
    *_PyPerfText_Write(shown, &text, LONGEST_VALUE) = '\0';
    (void)fprintf(stderr,
                  "cpython-perf: warning: ignoring %s%s=%s; "
                  "use 1, true, yes or on, or 0, false, no or off\n",
                  kind, name, shown);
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
read_option(const PyConfig *config, const char *name)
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
            return parse("-X ", name, option + size + 1, YES);
        }
    }
    return UNSET;
}

int
_PyPerf_ReadOptions(const PyConfig *config)
{
    // Any -X option beats any variable, and at each level the jitdump beats
    // the map. -X perf=0 switches both off.
    Setting jitdump = read_option(config, "perf_jit");
    Setting map = read_option(config, "perf");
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
