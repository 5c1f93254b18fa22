#include "io/json_text.h"

#include "io/system.h"

typedef struct {
    const unsigned char *text;
    size_t length, given;
    bool lacked_memory;
} feed;

/* Short of memory, Jansson may drop a character and go on, and clears errno at the next number. So
 * it gets a byte at a time, and errno is looked at in between. */
static size_t give_byte(void *to, size_t room, void *context) {
    (void)room;
    feed *input = context;
    input->lacked_memory |= sd_memory_ran_out();
    if (input->lacked_memory || input->given == input->length) return 0;
    *(unsigned char *)to = input->text[input->given++];
    return 1;
}

static json_t *parse(feed *input, json_error_t *error) {
    *input = (feed){.text = input->text, .length = input->length};
    errno = 0;
    json_t *header =
        json_load_callback(give_byte, input, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, error);
    input->lacked_memory |= sd_memory_ran_out();
    if (!input->lacked_memory) return header;
    json_decref(header);
    return NULL;
}

surd_status sd_parse_json(const void *text, size_t length, json_t **parsed, json_error_t *error) {
    feed input = {.text = text, .length = length};
    *parsed = parse(&input, error);
    /* An allocation that succeeds only by another route sets errno too. */
    if (input.lacked_memory) *parsed = parse(&input, error);
    return input.lacked_memory ? sd_fail(SURD_E_MEMORY, "out of memory") : SURD_OK;
}
