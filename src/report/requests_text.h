/* What the report says of web requests. */
#pragma once

#include "report/table.h"

vp_table vp_routes_table(vp_summary *summary, size_t rows);
/* The page of `report --slowest`. */
void vp_add_slowest_requests(vp_summary *summary, vp_text_options options, vp_buffer *text);
