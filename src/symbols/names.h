/* From the names that linkers see to those that programmers wrote. */
#pragma once

/* Cuts off version tags, and what compilers add to a function's copies and parts. */
void vp_name_drop_suffixes(char *name);
