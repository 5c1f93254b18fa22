#include "nn/consensus.h"

#include <string.h>

/* The list of who has failed is on the stack, since lack of memory may be the failure. */
enum { MOST_RANKS = 1 << 14 };

surd_status sd_agree(surd_group *group, surd_status status) {
    int ranks = surd_group_size(group), first = 0;
    if (ranks > MOST_RANKS)
        return sd_fail(SURD_E_LIMIT, "a trainer can have at most %d ranks", MOST_RANKS);
    bool has_failed[MOST_RANKS], own = status != SURD_OK;
    SD_TRY(surd_group_all_gather(group, &own, sizeof own, has_failed));
    while (first < ranks && !has_failed[first]) first++;
    if (first == ranks) return SURD_OK;
    sd_saved_error error = {0};
    if (own) sd_save_error(&error);
    SD_TRY(surd_group_broadcast(group, &error, sizeof error, first));
    if (own) return status;
    if (error.status == SURD_E_PEER) return sd_fail(SURD_E_PEER, "%s", error.text);
    return sd_fail(SURD_E_PEER, "rank %d failed: %s", first, error.text);
}

static surd_status compare_lines(int rank, const char *own, const char *firsts) {
    static const char nothing[] = "nothing more";
    while (*own || *firsts) {
        if (!*own) own = nothing;
        if (!*firsts) firsts = nothing;
        size_t length = strcspn(own, "\n"), other = strcspn(firsts, "\n");
        if (length != other || memcmp(own, firsts, length) != 0)
            return sd_fail(SURD_E_PEER, "the ranks differ: rank %d has %.*s, where rank 0 has %.*s",
                           rank, (int)length, own, (int)other, firsts);
        own += length + (own[length] != 0);
        firsts += length + (firsts[length] != 0);
    }
    return SURD_OK;
}

static surd_status compare_with_first(surd_group *group, const char *own) {
    uint64_t length = strlen(own);
    SD_TRY(surd_group_broadcast(group, &length, sizeof length, 0));
    char *firsts = surd_group_rank(group) == 0 ? sd_strdup(own) : sd_calloc(length + 1, 1);
    surd_status status = sd_agree(group, firsts ? SURD_OK : SURD_E_MEMORY);
    if (status == SURD_OK) status = surd_group_broadcast(group, firsts, length, 0);
    if (status == SURD_OK && firsts)
        status = sd_agree(group, compare_lines(surd_group_rank(group), own, firsts));
    sd_free(firsts);
    return status;
}

surd_status sd_compare_facts(surd_group *group, surd_status status, sd_string *facts) {
    char *own = status == SURD_OK ? sd_string_finish(facts) : facts->text.items;
    status = sd_agree(group, status == SURD_OK && !own ? SURD_E_MEMORY : status);
    if (status == SURD_OK && own) status = compare_with_first(group, own);
    sd_free(own);
    return status;
}
