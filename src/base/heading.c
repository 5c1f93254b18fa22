#include "base/heading.h"

#include "base/characters.h"

#include <string.h>

static const char *past_spacing(const char *text, const char *end) {
    for (; text < end; text++) {
        if (end - text > 1 && memcmp(text, "\xC2\xA0", 2) == 0)
            text++; /* a no-break space */
        else if (!strchr(" _-.()[]/", *text))
            break;
    }
    return text;
}

static const char *before_unit(const char *heading) {
    const char *in = strstr(heading, " in "), *mark = heading + strcspn(heading, "([{/,");
    return in && in < mark ? in : mark;
}

bool sd_is_like_heading(const char *name, const char *name_end, const char *heading,
                        sd_likeness how) {
    if (!heading || name == name_end) return false;
    const char *end = how == SD_WITHOUT_UNIT ? before_unit(heading) : heading + strlen(heading);
    for (bool is_first = true;; name++, heading++, is_first = false) {
        if (how >= SD_ANY_SPACING) name = past_spacing(name, name_end);
        if (how >= SD_ANY_SPACING) heading = past_spacing(heading, end);
        if (name == name_end || heading == end)
            return !is_first && name == name_end && heading == end;
        if (how == SD_EXACT ? *name != *heading : sd_lower(*name) != sd_lower(*heading))
            return false;
    }
}
