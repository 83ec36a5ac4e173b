/* Runs in the signal handler. */
#include "recorder/linux/announce.h"

#include "recorder/recorder.h"

static atomic_bool announced[VP_MAX_MAPPINGS];

void vp_announce_module(uint32_t module) {
    if (!module || module >= VP_MAX_MAPPINGS || atomic_load(&announced[module]))
        return;
    const vp_mapping *mapping = vp_mappings_get(&vp_own_mappings, module);
    size_t length = strlen(mapping->name), size = sizeof(vp_module_message) + length + 1;
    vp_module_message *message = vp_ring_reserve(&vp_recorder->sender.ring, size);
    if (!message)
        return;
    message->number = module;
    message->mapping = *mapping;
    message->mapping.name = NULL;
    memcpy(message->name, mapping->name, length);
    vp_ring_commit(message, size, VP_MESSAGE_MODULE);
    atomic_store(&announced[module], true);
}

void vp_forget_announced_modules(void) {
    for (uint32_t module = vp_mappings_count(&vp_own_mappings); module; module--)
        atomic_store(&announced[module], false);
}
