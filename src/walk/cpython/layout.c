#include "walk/cpython/layout.h"

#include "base/compiler.h"

/* Each target has a bit for its ordinary builds, and the next for its debug builds. */
enum { LINUX_X86_64, LINUX_ARM, MUSL_ARM, MACOS, FREEBSD, WINDOWS };
#define PLAIN(target) (1 << 2 * (target))
#define DEBUG(target) (2 << 2 * (target))
#define ANY(target) (PLAIN(target) | DEBUG(target))

static int target_of(vp_py_build build) {
    (void)build;
#if defined(_WIN32)
    return WINDOWS;
#elif defined(__APPLE__)
    return MACOS;
#elif defined(__FreeBSD__)
    return FREEBSD;
#elif defined(__aarch64__)
    return build.uses_glibc ? LINUX_ARM : MUSL_ARM;
#else
    return LINUX_X86_64;
#endif
}

/* The table is a list of changes. FROM() begins a release, and the members that are then SET() are
 * those in which Linux on x86-64 differs from the release above. Those after ON() apply only to
 * that release, in the builds that it names. */
typedef struct {
    int32_t member; /* its offset in the layout, or one of these two */
    int32_t value;
} change;

enum { RELEASE = -1, BUILDS = -2 };

#define SERIES(minor, free_threaded) ((minor) << 1 | (free_threaded))
#define FROM(minor, patch, free_threaded) {RELEASE, SERIES(minor, free_threaded) << 8 | (patch)},
#define ON(builds) {BUILDS, builds},
#define SET(member, value) {offsetof(vp_py_layout, member), value},

static const change TABLE[] = {
#include "walk/cpython/layouts.inc"
};

static int32_t *member_at(vp_py_layout *layout, int32_t offset) {
    return (int32_t *)((char *)layout + offset);
}

bool vp_py_layout_of(vp_py_build build, vp_py_layout *layout) {
    int own_build = build.debug ? DEBUG(target_of(build)) : PLAIN(target_of(build));
    vp_py_layout base = {0};
    bool found = false, applies = false, is_base = true, is_for_build = true;
    for (const change *next = TABLE; next < TABLE + VP_COUNT(TABLE); next++) {
        unsigned value = (unsigned)next->value;
        if (next->member == RELEASE) {
            is_base = is_for_build = true;
            applies = value >> 8 == SERIES(build.minor, build.free_threaded) &&
                      (value & 0xff) <= build.patch;
            found |= applies;
            if (applies)
                *layout = base;
        } else if (next->member == BUILDS) {
            is_base = false;
            is_for_build = next->value & own_build;
        } else {
            if (is_base)
                *member_at(&base, next->member) = next->value;
            if (applies && is_for_build)
                *member_at(layout, next->member) = next->value;
        }
    }
    return found;
}

/* A published member, and those of its neighbours that are not published. If a patch release has
 * moved the one, it has most likely moved the others as far, and the check will tell if not. */
typedef struct {
    int32_t word, member, neighbours[5];
} correction;

#define AT(member) offsetof(vp_py_layout, member)
#define PUBLISHED(word) offsetof(vp_py_layout, published.word)

static const correction CORRECTIONS[] = {
    {PUBLISHED(finalizing), AT(runtime.finalizing), {AT(runtime.initialized)}},
    {PUBLISHED(interpreters), AT(runtime.interpreters), {AT(runtime.main)}},
    {PUBLISHED(next_interpreter), AT(interpreter.next)},
    {PUBLISHED(threads), AT(interpreter.threads)},
    {PUBLISHED(gc), AT(interpreter.gc)},
    {PUBLISHED(modules), AT(interpreter.modules)},
    {PUBLISHED(gil), AT(interpreter.gil)},
    {PUBLISHED(own_gil),
     AT(interpreter.own_gil),
     {AT(interpreter.world_stopped), AT(interpreter.world_stopper)}},
    {PUBLISHED(collecting), AT(gc.collecting)},
    {PUBLISHED(gc_frame), AT(gc.frame)},
    {PUBLISHED(thread_size), AT(thread.size), {AT(thread.loop), AT(thread.task), AT(thread.tasks)}},
    {PUBLISHED(next_thread), AT(thread.next)},
    {PUBLISHED(thread_interpreter), AT(thread.interpreter)},
    {PUBLISHED(frame), AT(thread.frame)},
    {PUBLISHED(base_frame), AT(thread.base_frame)},
    {PUBLISHED(thread_id), AT(thread.id), {AT(thread.exception), AT(thread.dict)}},
    {PUBLISHED(native_id), AT(thread.native_id)},
    {PUBLISHED(chunk),
     AT(thread.chunk),
     {AT(thread.context), AT(thread.context_version), AT(thread.chunk_top),
      AT(thread.root_exception)}},
    {PUBLISHED(previous), AT(frame.previous)},
    {PUBLISHED(code), AT(frame.code)},
    {PUBLISHED(instruction), AT(frame.instruction)},
    {PUBLISHED(locals), AT(frame.locals), {AT(basic_size.frame)}},
    {PUBLISHED(owner), AT(frame.owner)},
    {PUBLISHED(stack_top), AT(frame.stack_top)},
    {PUBLISHED(file), AT(code.file)},
    {PUBLISHED(name), AT(code.name)},
    {PUBLISHED(full_name), AT(code.full_name)},
    {PUBLISHED(line_table), AT(code.line_table)},
    {PUBLISHED(first_line), AT(code.first_line)},
    {PUBLISHED(bytecode), AT(code.bytecode)},
    {PUBLISHED(generator_frame), AT(generator.frame)},
    {PUBLISHED(generator_state), AT(generator.state)},
};

bool vp_py_layout_correct(vp_py_layout *layout, vp_memory_reader *memory, uintptr_t runtime) {
    /* The largest structure is an interpreter, of a few hundred kilobytes. */
    enum { MAX_OFFSET = 1 << 24 };
    for (const correction *next = CORRECTIONS; next < CORRECTIONS + VP_COUNT(CORRECTIONS); next++) {
        size_t word = (size_t)*member_at(layout, next->word);
        uint64_t offset;
        if (!word)
            continue;
        if (!vp_memory_read(memory, runtime + word * sizeof offset, &offset, sizeof offset) ||
            offset > MAX_OFFSET)
            return false;
        int32_t distance = (int32_t)offset - *member_at(layout, next->member);
        *member_at(layout, next->member) += distance;
        for (const int32_t *neighbour = next->neighbours; *neighbour; neighbour++)
            if (*member_at(layout, *neighbour))
                *member_at(layout, *neighbour) += distance;
    }
    int32_t header = VP_MIN(layout->frame.locals, VP_PY_MAX_FRAME_HEADER);
    int32_t last_word =
        VP_MAX(VP_MAX(layout->frame.previous, layout->frame.code), layout->frame.instruction);
    return last_word + (int32_t)sizeof(uintptr_t) <= header && layout->frame.owner < header;
}
