/* A comparison in words, as a table and as JSON. */
#pragma once

#include "base/buffer.h"
#include "profile/compare.h"

enum { VP_DIFF_SENTENCES = 3 };

/* Writes the verdict, the totals, and how far to trust them. Names in them are not escaped. */
void vp_diff_sentences(const vp_comparison *comparison, vp_compare_options options,
                       vp_buffer sentences[VP_DIFF_SENTENCES]);
void vp_add_diff_text(vp_buffer *text, const vp_comparison *comparison, vp_compare_options options,
                      size_t rows, size_t width);
void vp_add_diff_json(vp_buffer *text, const vp_comparison *comparison, vp_compare_options options);
