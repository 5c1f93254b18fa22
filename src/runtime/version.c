#include "base/memory.h"

#define TEXT_(number) #number
#define TEXT(number) TEXT_(number)

const char *surd_version(void) {
    return TEXT(SURD_VERSION_MAJOR) "." TEXT(SURD_VERSION_MINOR) "." TEXT(SURD_VERSION_PATCH);
}

void surd_string_free(char *string) { sd_free(string); }
