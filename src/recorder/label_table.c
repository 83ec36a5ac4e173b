/* This is apart from the making of labels, which the preloaded library has no need of. */
#include "recorder/bindings.h"
#include "recorder/labels.h"

vp_label_table vmprof_label_table_;
vp_lock vp_labels_lock;

void *vmprof_python_labels_(void *offered) {
    uintptr_t known = atomic_load(&vmprof_label_table_.python_variable);
    bool is_taken = !known && atomic_compare_exchange_strong(&vmprof_label_table_.python_variable,
                                                             &known, (uintptr_t)offered);
    return is_taken ? offered : (void *)known;
}
