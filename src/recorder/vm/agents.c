#include "recorder/vm/system_agents.h"

#include "base/array.h"
#include "base/buffer.h"
#include "platform/vm_lock.h"
#include "recorder/result.h"
#include "recorder/vm/registry.h"

enum { AGENTS = VMPROF_OPROFILE + 1 };

/* The process that opened each agent, or 0. */
static uint32_t owners[AGENTS];

typedef VP_ARRAY(vp_agent_line) line_table;

static vmprof_code_info info_of(vmprof_code code) {
    vmprof_code_info info = {.kind = "jit", .name = "retired", .file = ""};
    vp_registry_get(code, &info);
    return info;
}

static bool list_lines(const vp_jit_block *block, line_table *lines) {
    uint32_t next = 0;
    for (uint32_t offset = 0; offset < block->end - block->start;) {
        const vp_jit_span *span = vp_jit_span_at(block, offset);
        vmprof_code_info info = info_of(span ? span->given.code : block->code);
        uint32_t line = span && span->given.line ? span->given.line : info.line;
        if (line && *info.file &&
            !vp_array_push(lines, (vp_agent_line){block->start + offset, line, info.file}))
            return false;
        while (next < block->span_count && block->spans[next].given.start <= offset)
            next++;
        offset = span ? span->given.end : UINT32_MAX;
        if (next < block->span_count)
            offset = VP_MIN(offset, block->spans[next].given.start);
    }
    return true;
}

static void spell_name(vmprof_code code, vp_buffer *name) {
    vmprof_code_info info = info_of(code);
    vp_buffer_printf(name, "%s::%s", info.kind, info.name);
    if (*info.file)
        vp_buffer_printf(name, " %s:%u", info.file, info.line);
    for (size_t i = 0; i < name->size; i++)
        if (name->bytes[i] < ' ')
            name->bytes[i] = ' ';
}

static bool announce(const vp_agent *agent, const vp_jit_block *block, vp_error *error) {
    vp_buffer name = {0};
    line_table lines = {0};
    spell_name(block->code, &name);
    bool listed = list_lines(block, &lines);
    vp_agent_code code = {(const void *)block->start, block->end - block->start,
                          vp_buffer_text(&name), lines.items, lines.count};
    bool done = listed && !name.failed ? agent->add(&code, error) : vp_fail_memory(error);
    vp_buffer_free(&name);
    vp_array_free(&lines);
    return done;
}

/* `first` is the first granule below `node`. */
static bool announce_all(const vp_agent *agent, vp_jit_node *node, int level, uint64_t first,
                         vp_error *error) {
    for (uint64_t i = 0; i < VP_COUNT(node->links); i++) {
        uint64_t granule = first + (i << level * VP_JIT_NODE_BITS);
        void *below = atomic_load(&node->links[i]);
        if (level && below && !announce_all(agent, below, level - 1, granule, error))
            return false;
        for (vp_jit_block *block = level ? NULL : below;
             block && block->start >> VP_GRANULE_BITS <= granule; block = atomic_load(&block->next))
            if (block->start >> VP_GRANULE_BITS == granule && !announce(agent, block, error))
                return false;
    }
    return true;
}

static bool open_agent(vmprof_agent which, vp_error *error) {
    const vp_agent *agent = vp_platform_agent(which);
    owners[which] = 0;
    if (!agent->open(error))
        return false;
    if (announce_all(agent, &vp_jit_root, VP_JIT_LEVELS - 1, 0, error)) {
        owners[which] = vp_agent_owner();
        return true;
    }
    if (agent->close)
        agent->close(&(vp_error){0});
    return false;
}

static bool tell(vmprof_agent which, const vp_jit_block *block, bool added, vp_error *error) {
    const vp_agent *agent = vp_platform_agent(which);
    if (owners[which] != vp_agent_owner())
        return open_agent(which, error); /* which finds the map already changed */
    if (added)
        return announce(agent, block, error);
    return !agent->remove || agent->remove(block->start, error);
}

static vmprof_result tell_all(const vp_jit_block *block, bool added) {
    vp_error error;
    bool told = true;
    for (int which = 0; which < AGENTS; which++)
        if (owners[which])
            told &= tell((vmprof_agent)which, block, added, &error);
    if (told)
        return VMPROF_OK;
    vp_refuse_with(&error);
    return VMPROF_SYSTEM;
}

vmprof_result vp_agents_add(const vp_jit_block *block) {
    return tell_all(block, true);
}

vmprof_result vp_agents_remove(const vp_jit_block *block) {
    return tell_all(block, false);
}

static bool is_agent(vmprof_agent which) {
    return (unsigned)which < AGENTS;
}

bool vmprof_agent_available(vmprof_agent which) {
    const vp_agent *agent = is_agent(which) ? vp_platform_agent(which) : NULL;
    return agent && (!agent->available || agent->available());
}

vmprof_result vmprof_agent_open(vmprof_agent which) {
    static const char *const needs[AGENTS] = {"perf", "perf", "OProfile's libopagent"};
    if (!is_agent(which))
        return vp_refuse(VMPROF_INVALID, "%d is not an agent", (int)which);
    if (!vmprof_agent_available(which))
        return vp_refuse(VMPROF_UNSUPPORTED, "this system does not have %s", needs[which]);
    vp_error error;
    vmprof_result result = VMPROF_OK;
    vp_vm_lock();
    if (owners[which] == vp_agent_owner())
        result = vp_refuse(VMPROF_WRONG_STATE, "the %s agent is already open",
                           vp_platform_agent(which)->name);
    else if (!open_agent(which, &error))
        result = vp_refuse_with(&error);
    vp_vm_unlock();
    return result;
}

vmprof_result vmprof_agent_close(vmprof_agent which) {
    if (!is_agent(which))
        return vp_refuse(VMPROF_INVALID, "%d is not an agent", (int)which);
    const vp_agent *agent = vp_platform_agent(which);
    vp_error error;
    vmprof_result result = VMPROF_OK;
    vp_vm_lock();
    if (!owners[which])
        result = vp_refuse(VMPROF_WRONG_STATE, "that agent is not open");
    else if (owners[which] == vp_agent_owner() && agent->close && !agent->close(&error))
        result = vp_refuse_with(&error);
    owners[which] = 0;
    vp_vm_unlock();
    return result;
}
