/* Which frame of each stack answers for its time. */
#include "report/parts.h"

#include "profile/filter.h"
#include "report/function_names.h"
#include "report/source_lines.h"
#include "report/words.h"

typedef enum {
    PLAIN,
    GROUP,
    IMPORT,
    TASK,
    WORKER,
    GARBAGE,
    SHUTDOWN,
    WORKER_START,
    NESTED, /* a lambda or a comprehension */
} role;

bool vp_starts_worker(const vp_function *function) {
    return !strcmp(vp_unqualified(function->name), "_bootstrap") &&
           !strcmp(vp_base_name(function->file), "process.py");
}

static role role_of(const vp_function *function) {
    static const char *const markers[] = {[IMPORT] = VP_IMPORT_MARKER,
                                          [TASK] = VP_TASK_MARKER,
                                          [WORKER] = VP_WORKER_MARKER,
                                          [GARBAGE] = VP_GARBAGE_MARKER,
                                          [SHUTDOWN] = VP_SHUTDOWN_MARKER};
    const char *name = vp_unqualified(function->name);
    if (!strcmp(function->file, VP_GROUP_FILE))
        return GROUP;
    for (role marker = IMPORT; marker <= SHUTDOWN; marker++)
        if (vp_starts_with(function->name, markers[marker]))
            return marker;
    if (vp_starts_worker(function))
        return WORKER_START;
    return *name == '<' && strcmp(name, "<module>") != 0 ? NESTED : PLAIN;
}

static vp_origin origin_of_frame(const vp_summary *summary, vp_id frame) {
    return summary->origins[summary->profile->frames.items[frame].function];
}

static bool are_on_one_line(const vp_profile *profile, vp_id first, vp_id second) {
    return profile->frames.items[first].line == profile->frames.items[second].line &&
           vp_frame_function(profile, first)->file == vp_frame_function(profile, second)->file;
}

static vp_id frame_of(const vp_summary *summary, vp_id stack) {
    return summary->same_line[summary->profile->stacks.items[stack].frame];
}

static void add_vm_frame(const vp_summary *summary, vp_stack_facts *facts, vp_id stack, role is) {
    vp_id frame = facts->vm = frame_of(summary, stack), owner = facts->owner_frame;
    vp_origin origin = origin_of_frame(summary, frame);
    if (origin == VP_ORIGIN_USER &&
        (summary->wrappers[vp_function_of_stack(summary, stack)] ||
         (is == NESTED && are_on_one_line(summary->profile, frame, owner))))
        return;
    if (origin >= origin_of_frame(summary, facts->place))
        facts->place = frame;
    /* Without the user's code, a package's entry point stands for all that it calls, as does an
     * import or the shutdown. The standard library and a host only lead to such code. */
    vp_origin before = origin_of_frame(summary, owner);
    bool only_leads = before == VP_ORIGIN_STANDARD || before == VP_ORIGIN_HOST;
    /* The interpreter also runs importlib as it starts, and that has no source to show. */
    if (vp_starts_with(vp_frame_function(summary->profile, frame)->file, "<frozen importlib"))
        return;
    if (origin == VP_ORIGIN_USER || !owner || (only_leads && origin >= before))
        facts->owner = stack;
}

/* A line that calls the collector by name does not just happen to set it off. Without native frames
 * only its source tells, which is not worth reading for a negligible time. */
static bool was_asked_for(vp_summary *summary, vp_id collection, uint64_t negligible_ns) {
    vp_id caller = frame_of(summary, summary->profile->stacks.items[collection].parent);
    const char *name = vp_frame_function(summary->profile, caller)->name;
    return !strcmp(name, "gc_collect") || !strcmp(name, "gc.collect") ||
           (summary->weights[collection] > negligible_ns && vp_is_users(summary, caller) &&
            strstr(vp_source_line(summary, caller), "gc.collect("));
}

void vp_find_owners(vp_summary *summary) {
    const vp_profile *profile = summary->profile;
    uint8_t *roles = vp_summary_alloc(summary, profile->functions.count, 1);
    uint64_t negligible_ns = vp_negligible_ns(summary);
    for (size_t id = 1; roles && id < profile->functions.count; id++)
        roles[id] = (uint8_t)role_of(&profile->functions.items[id]);
    for (vp_id id = 1; roles && id < profile->stacks.count; id++) {
        vp_stack stack = profile->stacks.items[id];
        vp_stack_facts facts = summary->stacks[stack.parent];
        vp_id frame = frame_of(summary, id), owner = facts.owner_frame;
        role is = roles[profile->frames.items[frame].function],
             owner_is = roles[profile->frames.items[owner].function];
        if (is == GROUP) {
            facts.group = id;
        } else if (is == IMPORT) {
            facts.import = id;
            facts.owner = vp_is_users(summary, owner) || owner_is == IMPORT ? facts.owner : id;
        } else if (is == WORKER) {
            facts.on_worker = true;
        } else if (is == TASK) {
            facts.owner = vp_is_users(summary, owner) ? facts.owner : 0;
        } else if (is == SHUTDOWN || (is == GARBAGE && owner_is != SHUTDOWN &&
                                      !was_asked_for(summary, id, negligible_ns))) {
            facts.vm = frame;
            facts.place = frame;
            facts.owner = id;
        } else if (origin_of_frame(summary, frame) != VP_ORIGIN_OTHER) {
            facts = is == WORKER_START ? (vp_stack_facts){.group = facts.group} : facts;
            add_vm_frame(summary, &facts, id, is);
        }
        facts.owner_frame = facts.owner == id ? frame : facts.owner ? owner : 0;
        summary->stacks[id] = facts;
    }
    free(roles);
}
