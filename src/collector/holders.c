#include "collector/holders.h"

#include "collector/collector.h"
#include "collector/waits.h"

void vp_holder_seen(vp_tracked_process *process, vp_tracked_thread *thread, vp_walk *walk) {
    vp_target *target = process->target;
    uintptr_t *handle = &walk->given.holder;
    /* The lock is passing from one holder to the next. A thread that names itself is asked again.
     */
    if (walk->lock && !*handle && thread->has_stayed && thread->holder)
        *handle = walk->given.thread;
    vp_tracked_thread *holder = *handle && walk->given.wait == VMPROF_WAIT_LOCK
                                    ? vp_process_thread_with_handle(process, *handle)
                                    : NULL;
    thread->held =
        (vp_held_lock){walk->lock, *handle == walk->given.thread ? 0 : *handle,
                       holder ? target->methods->thread_cpu_ns(target, &holder->reach) : 0,
                       thread->has_stayed && *handle == thread->held.holder};
    if (walk->lock)
        vp_map_put(&process->lock_readers, walk->lock, (uintptr_t)thread);
}

/* One reading serves a whole crowd at the same lock. */
bool vp_holder_is_known(vp_tracked_process *process, vp_tracked_thread *thread) {
    enum { MOST_LOCKS = 32 };
    if (!thread->holder || thread->wait.state != VP_STATE_LOCK || process->collector->is_snapshot)
        return !thread->holder;
    const vp_tracked_thread *reader =
        (vp_tracked_thread *)(uintptr_t)vp_map_get(&process->lock_readers, thread->held.lock);
    if (!reader && ++process->holders_reread <= MOST_LOCKS)
        return false;
    thread->held = reader ? reader->held : (vp_held_lock){thread->held.lock};
    thread->holder = thread->held.holder ? thread->held.holder : thread->handle;
    return true;
}

/* The holder's stack is read at another moment than the lock, so it may be from before or after it
 * had that. 0 unless it is known to be from while it did. */
static vp_id stack_with_lock(const vp_tracked_thread *thread, const vp_tracked_thread *holder) {
    const vp_call_status *call = &thread->timed.call;
    /* One that waits for the GIL has only just lost it, where it last ran. */
    if (thread->wait.state == VP_STATE_GIL)
        return holder->waiting && holder->wait.state != VP_STATE_GIL ? holder->wait.stack
                                                                     : holder->stack;
    bool fell_asleep_later =
        holder->cpu_ns != thread->held.holder_cpu_ns ||
        (vp_is_in_call(&holder->timed.call) && holder->timed.call.began_ns > thread->seen_ns);
    if (holder->waiting)
        return fell_asleep_later && !thread->held.is_same ? 0 : holder->wait.stack;
    uint64_t began_ns = vp_is_in_call(call) ? call->began_ns : thread->ran_ns;
    return holder->stack_ns >= VP_MAX(began_ns, holder->timed.reported_ns) ? holder->stack : 0;
}

static vp_known_cause *cause_at(vp_tracked_thread *thread, uint64_t site) {
    return &thread->timed.causes[site % VP_COUNT(thread->timed.causes)];
}

/* Other threads at the same place can tell where the holder tends to be, but not who it is. */
void vp_holder_recall(vp_tracked_process *process, vp_tracked_thread *thread, uint64_t site,
                      vp_sample *wait) {
    const vp_known_cause *own = cause_at(thread, site);
    wait->cause_thread = own->site == site ? own->thread : 0;
    uint64_t others = vp_map_get(&process->output.causes, site);
    wait->cause_stack = own->site == site            ? own->stack
                        : others >> 32 == thread->id ? 0
                                                     : (vp_id)others;
}

void vp_holder_update(vp_tracked_process *process, vp_tracked_thread *thread) {
    vp_tracked_thread *holder =
        thread->holder ? vp_process_thread_with_handle(process, thread->holder) : NULL;
    uint64_t site = thread->timed.site;
    vp_sample found = {0};
    if (holder && holder != thread) {
        vp_id stack = stack_with_lock(thread, holder), id = vp_stream_thread(process, holder);
        if (stack) {
            *cause_at(thread, site) = (vp_known_cause){site, id, stack};
            if (process->output.causes.count < VP_TABLE_LIMIT)
                vp_map_put(&process->output.causes, site, vp_pair(id, stack));
        }
        vp_holder_recall(process, thread, site, &found);
        found.cause_thread = found.cause_thread ? found.cause_thread : id;
    }
    if (found.cause_thread != thread->wait.cause_thread ||
        found.cause_stack != thread->wait.cause_stack)
        vp_wait_write(process, thread);
    thread->wait.cause_thread = found.cause_thread;
    thread->wait.cause_stack = found.cause_stack;
}
