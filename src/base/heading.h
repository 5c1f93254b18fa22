/* When a name stands for a column's heading, as wind_speed does for "Wind Speed (m/s)". */
#ifndef SD_BASE_HEADING_H
#define SD_BASE_HEADING_H

#include <stdbool.h>

/* From the best match to the loosest. */
typedef enum { SD_EXACT, SD_ANY_CASE, SD_ANY_SPACING, SD_WITHOUT_UNIT } sd_likeness;

/* The name runs up to `name_end`. Nothing is like a heading that is NULL. */
bool sd_is_like_heading(const char *name, const char *name_end, const char *heading,
                        sd_likeness how);

#endif
