/* This is apart from the making of labels, which the preloaded library has no need of. */
#include "recorder/bindings.h"
#include "recorder/labels.h"

vp_label_table vmprof_label_table_;
vp_lock vp_labels_lock;

void vmprof_set_python_labels_(const void *variable) {
    atomic_store(&vmprof_label_table_.python_variable, (uintptr_t)variable);
}
