#include "base/options.h"

#include <string.h>

surd_status sd_read_options(const char *call, const void *given, void *options, size_t size) {
    memset(options, 0, size);
    if (!given) return SURD_OK;
    size_t given_size = *(const size_t *)given;
    if (given_size < sizeof given_size)
        return sd_fail(SURD_E_ARGUMENT, "%s: set options.size to the size of the struct", call);
    for (size_t i = size; i < given_size; i++)
        if (((const char *)given)[i])
            return sd_fail(SURD_E_ARGUMENT, "%s: an option is newer than this library", call);
    memcpy(options, given, given_size < size ? given_size : size);
    return SURD_OK;
}
