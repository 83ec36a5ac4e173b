/* Finds out which CPython a module holds, and makes its walker. */
#include <errno.h>
#include <stdio.h>

#include "base/text.h"
#include "platform/system.h"
#include "walk/cpython/asyncio.h"

#define UPGRADE "run `pip install --upgrade vmprof-next`"

bool vp_cpython_is_in(const vp_loaded_image *image, vp_memory_reader *memory) {
    return vp_loaded_image_symbol(image, memory, "Py_GetVersion");
}

/* A version is a number as in sys.hexversion. */
enum { UNKNOWN_PATCH = 0xff, RELEASE_CANDIDATE = 0xc, FINAL = 0xf };

static uint32_t version_of(unsigned minor, unsigned patch) {
    return 3U << 24 | minor << 16 | patch << 8 | FINAL << 4;
}

/* From the start of sys.version, such as "3.9.18 (main, ...". */
static unsigned patch_in(const char *text, const char *series) {
    if (!vp_starts_with(text, series))
        return UNKNOWN_PATCH;
    char *end;
    unsigned long patch = strtoul(text + strlen(series), &end, 10);
    end += strspn(end, "+rc0123456789");
    return patch < UNKNOWN_PATCH && (vp_starts_with(end, " (") || vp_starts_with(end, " |"))
               ? (unsigned)patch
               : UNKNOWN_PATCH;
}

/* Py_GetVersion() formats its result in a static buffer, which starting the interpreter fills. */
static unsigned find_patch(const vp_loaded_image *image, vp_walk *walk, unsigned minor) {
    /* An interpreter's own zeroed data is a few hundred kilobytes. */
    enum { MAX_SEARCH = 4 << 20, ALIGNMENT = 8 };
    char series[8], text[32] = "";
    snprintf(series, sizeof series, "3.%u.", minor);
    if (!walk->setup.source) {
        uintptr_t function = vp_loaded_image_symbol(image, &walk->memory, "Py_GetVersion");
        return patch_in(((const char *(*)(void))function)(), series);
    }
    for (size_t i = 0; i < image->segment_count; i++) {
        const vp_segment *segment = &image->segments[i];
        uintptr_t start = segment->zeros - segment->zeros % ALIGNMENT;
        for (uintptr_t at = start;
             segment->writable && at < segment->high && at - start < MAX_SEARCH &&
             vp_memory_read(&walk->memory, at, text, sizeof text - 1);
             at += ALIGNMENT)
            if (*text == '3' && patch_in(text, series) != UNKNOWN_PATCH)
                return patch_in(text, series);
    }
    return UNKNOWN_PATCH;
}

/* From 3.11 it is a constant. Older series are told by a function that each was the first to have.
 * 0 for one that is older than those. */
static uint32_t find_version(const vp_loaded_image *image, vp_walk *walk) {
    static const struct {
        unsigned minor;
        const char *function;
    } SERIES[] = {{10, "Py_NewRef"}, {9, "PyFrame_GetCode"}, {8, "Py_InitializeFromConfig"}};
    uintptr_t constant = vp_loaded_image_symbol(image, &walk->memory, "Py_Version");
    uint32_t version;
    if (constant && vp_memory_read(&walk->memory, constant, &version, sizeof version))
        return version;
    for (size_t i = 0; i < VP_COUNT(SERIES); i++)
        if (vp_loaded_image_symbol(image, &walk->memory, SERIES[i].function))
            return version_of(SERIES[i].minor, find_patch(image, walk, SERIES[i].minor));
    return 0;
}

typedef enum { ALL_FOUND, ONE_MISSING, NOT_RELOCATED } search_result;

static search_result find_variables(const vp_loaded_image *image, vp_memory_reader *memory,
                                    vp_py_variables *variables) {
#define SYMBOL(member, symbol) symbol,
    static const char *const NAMES[] = {VP_PY_VARIABLES(SYMBOL)};
    uintptr_t addresses[VP_COUNT(NAMES)];
    _Static_assert(sizeof addresses == sizeof *variables, "one address for each name");
    vp_loaded_image_variables(image, memory, NAMES, addresses, VP_COUNT(NAMES));
    memcpy(variables, addresses, sizeof addresses);
    for (size_t i = 0; i < VP_COUNT(addresses); i++)
        if (!addresses[i])
            return vp_loaded_image_symbol(image, memory, NAMES[i]) ? NOT_RELOCATED : ONE_MISSING;
    return ALL_FOUND;
}

/* From 3.13, the runtime's third word says so. */
static bool is_free_threaded(vp_memory_reader *memory, unsigned minor, uintptr_t runtime) {
    uint64_t words[3];
    return minor >= 13 && vp_memory_read(memory, runtime, words, sizeof words) && words[2];
}

static void begin(vp_walker *self) {
    vp_py_forget_threads((vp_cpython *)self);
    vp_py_forget_asyncio((vp_cpython *)self);
}

static void end(vp_walker *self) {
    vp_py_forget_tasks((vp_cpython *)self);
}

static void free_walker(vp_walker *self) {
    vp_cpython *python = (vp_cpython *)self;
    vp_py_forget_tasks(python);
    if (python->methods_found) {
        vp_py_methods_free(&python->methods);
    }
    vp_pages_unmap(python, sizeof *python);
}

static const vp_walker_methods METHODS = {.walk = vp_py_walk,
                                          .begin = begin,
                                          .end = end,
                                          .line = vp_py_line,
                                          .full_name = vp_py_full_name,
                                          .native_name = vp_py_native_name,
                                          .find_definition = vp_py_find_definition,
                                          .scan_tasks = vp_py_scan_tasks,
                                          .free = free_walker};

static void describe(vp_cpython *python, uint32_t version) {
    const vp_py_build *build = &python->build;
    char patch[16] = "", number[24];
    if (build->patch != UNKNOWN_PATCH)
        snprintf(patch, sizeof patch, (version >> 4 & 15) == FINAL ? ".%u" : ".%urc%u",
                 build->patch & 0xff, version & 15);
    snprintf(number, sizeof number, "3.%u%s%s", build->minor & 0xff, patch,
             build->free_threaded ? "t" : "");
    snprintf(python->description, sizeof python->description, "cpython %s", number);
    snprintf(python->mismatch, sizeof python->mismatch,
             "Python's frames are missing, since this build of Python %s is not laid out as vmprof "
             "expects. A newer vmprof may know it: " UPGRADE ".",
             number);
}

static bool is_known(uint32_t version, vp_error *problem) {
    unsigned minor = version >> 16 & 0xff;
    if (version < version_of(VP_PY_OLDEST_MINOR, 0) >> 16 << 16)
        return vp_fail(problem,
                       "Python's frames are missing, since this Python is older than 3.%d. Run the "
                       "program on a newer one, as with `uv run --python 3.%d`.",
                       VP_PY_OLDEST_MINOR, VP_PY_NEWEST_MINOR);
    if (version >> 24 != 3 || minor > VP_PY_NEWEST_MINOR)
        return vp_fail(
            problem,
            "Python's frames are missing, since this vmprof is older than Python %u.%u: " UPGRADE
            ".",
            (unsigned)(version >> 24), minor);
    /* Layouts change freely until the first release candidate. */
    return (version >> 4 & 15) >= RELEASE_CANDIDATE ||
           vp_fail(
               problem,
               "Python's frames are missing, since this is an alpha or beta of Python 3.%u. Run "
               "the program on a release, as with `uv run --python 3.%u`.",
               minor, minor);
}

/* A check that fails is repeated on fresh memory, until it passes or the walker gives up. */
static bool passes_or_waits(vp_cpython *python, vp_walk *walk) {
    vp_py py = vp_py_begin(&python->base, &walk->given);
    if (!vp_py_types_fit(&py))
        return false;
    for (unsigned failures = 0; !vp_py_check(&py) && atomic_load(&python->failed_checks) > failures;
         failures++)
        vmprof_walk_refresh(&walk->given);
    return !atomic_load(&python->base.problem);
}

/* From outside, a module can be met before the loader has filled in its pointers. Each is then
 * null, or an address as in the file. */
static bool awaits_relocation(vp_cpython *python, vp_walk *walk) {
    vp_py py = vp_py_begin(&python->base, &walk->given);
    const vp_py_variables *the = py.the;
    uintptr_t bias = python->image.bias;
    const uintptr_t types[] = {the->code_type, the->frame_type, the->function_type, the->dict_type,
                               the->context_type};
    for (size_t i = 0; i < VP_COUNT(types); i++)
        if (vp_py_type_of(&py, types[i]) < bias)
            return true;
    return vp_py_word(&py, the->code_type, py.at->type.name) < bias;
}

vp_walker *vp_cpython_open(const vp_loaded_image *image, vp_walk *walk, vp_error *problem) {
    vp_memory_reader *memory = &walk->memory;
    vp_py_variables variables;
    search_result found = find_variables(image, memory, &variables);
    if (found == NOT_RELOCATED) {
        problem->system_code = EAGAIN;
        return NULL;
    }
    uint32_t version = find_version(image, walk);
    if (!is_known(version, problem))
        return NULL;
    vp_cpython *python = vp_pages_map(sizeof *python);
    if (!python) {
        vp_fail(problem, "Python's frames are missing, since there was no memory to read them.");
        return NULL;
    }
    python->evaluator = vp_loaded_image_symbol(image, memory, "_PyEval_EvalFrameDefault");
    python->evaluator_size = vp_loaded_image_symbol_size(image, memory, "_PyEval_EvalFrameDefault");
    python->base = (vp_walker){&METHODS, "python", python->description,
                               vp_loaded_image_symbol(image, memory, "Py_GetVersion")};
    python->image = *image;
    python->image.path = "";
    python->variables = variables;
    unsigned minor = version >> 16 & 0xff;
    python->build = (vp_py_build){
        minor, version >> 8 & 0xff, is_free_threaded(memory, minor, python->variables.runtime),
        .debug = vp_loaded_image_symbol(image, memory, "_Py_NegativeRefcount") != 0,
        .uses_glibc = image->needs_versions};
    describe(python, version);
    bool has_layout = found == ALL_FOUND && vp_py_layout_of(python->build, &python->layout) &&
                      vp_py_layout_correct(&python->layout, memory, python->variables.runtime);
    if (has_layout && walk->setup.source && awaits_relocation(python, walk))
        problem->system_code = EAGAIN;
    else if (has_layout && passes_or_waits(python, walk))
        return &python->base;
    else
        vp_fail(problem, "%s", python->mismatch);
    free_walker(&python->base);
    return NULL;
}
