#include "report/page.h"

#include "report/heap.h"
#include "report/margins.h"

void vp_add_section(vp_page *page, const char *style, const char *title, const char *text) {
    vp_buffer_add_byte(page->text, '\n');
    vp_add_style(page->text, style, page->options);
    size_t used = vp_add_fitted(page->text, title, page->options.width, false) + 2;
    vp_add_style(page->text, NULL, page->options);
    bool beside = used * 4 <= page->options.width;
    if (*text)
        vp_buffer_add_text(page->text, beside ? "  " : "\n  ");
    vp_add_wrapped(page->text, text, beside ? used : 2, page->options.width);
}

void vp_add_titled_table(vp_page *page, const char *title, const char *text, vp_table *table) {
    if (table->rows.count > 1)
        vp_add_section(page, VP_BOLD, title, text);
    vp_add_table(page->text, table, page->options);
}

const char *vp_join(vp_page *page, const char *list, const char *between, const char *item) {
    return *list ? vp_say(page->summary, "%s%s%s", list, between, item) : item;
}

const char *vp_say_percent(vp_page *page, uint64_t ns, uint64_t margin_ns) {
    double percent = vp_share_of(ns, page->summary->view_ns) * 100;
    int decimals = margin_ns < page->summary->view_ns / 200;
    return ns && !decimals && percent <= 0.5 ? "<1%"
                                             : vp_say(page->summary, "%.*f%%", decimals, percent);
}

const char *vp_say_view(vp_page *page) {
    vp_summary *summary = page->summary;
    if (vp_sums_bytes(summary))
        return vp_say(summary, "shares of the %s %s",
                      vp_say_rough_bytes(summary, summary->view_ns, vp_widest_margin_ns(summary)),
                      vp_say_heap_view(summary));
    return vp_say(summary, "shares of %s of %s time%s", vp_say_time(summary, summary->view_ns),
                  summary->options.wall ? "wall" : "CPU",
                  summary->options.wall && summary->options.omit_idle && summary->idle_ns
                      ? ", without idle waits"
                      : "");
}
