#include "cli/function_label.h"

#include "base/short_name.h"
#include "base/text.h"
#include "formats/export.h"

void vp_add_function_label(vp_buffer *text, const vp_profile *profile, vp_id id, size_t width) {
    const vp_function *function = &profile->functions.items[id];
    vp_buffer place = {0};
    vp_buffer_add_text(&place, vp_base_name(vp_export_file(profile, function)));
    if (place.size && function->line)
        vp_buffer_printf(&place, ":%u", (unsigned)function->line);
    width -= vp_add_fitted_name(text, id ? vp_export_name(function) : VP_NO_STACK, width);
    if (place.size && width > 6) {
        vp_buffer_add_text(text, "  ");
        vp_add_fitted(text, vp_buffer_text(&place), width - 2, true);
    }
    vp_buffer_free(&place);
}
