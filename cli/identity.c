#include "identity.h"

#include "base/string.h"
#include "base/tensors.h"
#include "internal.h"
#include "io/system.h"
#include "json.h"
#include "number_format.h"
#include "tuning.h"

#include <inttypes.h>
#include <string.h>
#include <zlib.h>

/* Of a large array it takes samples, since reading it all would delay the first step. */
static unsigned long checksum(const unsigned char *bytes, size_t count) {
    enum { WHOLE_UP_TO = 4 << 20, SAMPLES = 64, SAMPLE_BYTES = 1024 };
    if (count <= WHOLE_UP_TO) return crc32_z(0, bytes, count);
    unsigned long sum = 0;
    for (size_t i = 0; i < SAMPLES; i++)
        sum = crc32_z(sum, bytes + (count - SAMPLE_BYTES) / (SAMPLES - 1) * i, SAMPLE_BYTES);
    return sum;
}

static json_t *text_json(const char *text) {
    if (!text) return json_null();
    return json_sprintf("checksum %08lx", checksum((const unsigned char *)text, strlen(text)));
}

surd_status identity_add_array(json_t *identity, const char *kind, const input *in) {
    host_array copy = {0};
    if (in->use != INPUT_BATCHED) SD_TRY(host_array_read(in->tensor, &copy));
    size_t bytes = sd_tensor_bytes(in->tensor);
    unsigned long sum = checksum(copy.data ? copy.data : surd_tensor_data(in->tensor), bytes);
    host_array_free(&copy);
    errno = 0;
    json_t *key = json_sprintf("%s '%s'", kind, in->name);
    if (!key && sd_memory_ran_out()) return sd_fail(SURD_E_MEMORY, "out of memory");
    surd_status status = report_set(identity, key ? json_string_value(key) : "an input",
                                    json_sprintf("%s with checksum %08lx", input_type(in).s, sum));
    json_decref(key);
    return status;
}

surd_status identity_add_programs(const job *work, json_t *identity) {
    SD_TRY(report_set(identity, "the program", text_json(work->text.text)));
    return report_set(identity, "--then", text_json(work->then.text));
}

static surd_status describe(const job *work, const train_options *settings, json_t *identity) {
    SD_TRY(identity_add_programs(work, identity));
    SD_TRY(report_set(identity, "the loss", report_string(work->outputs.items[0].name)));
    const surd_program *step = surd_internal_run_program(surd_trainer_run(work->trainer));
    for (size_t i = 0; i < work->inputs.all.count; i++) {
        const input *in = &work->inputs.all.items[i];
        if (in->use != INPUT_STATE && surd_program_needs(step, in->name))
            SD_TRY(identity_add_array(identity, "the input", in));
    }
    SD_TRY(report_set(identity, "--seed", json_sprintf("%" PRIu64, work->line->seed)));
    SD_TRY(report_set(identity, "--ieee-gradients", json_boolean(work->line->ieee_gradients)));
    SD_TRY(tuning_describe(work, identity));
    return train_options_describe(settings, false, identity);
}

json_t *identity_of(const job *work, const train_options *settings) {
    json_t *identity = json_object();
    if (describe(work, settings, identity) == SURD_OK) return identity;
    json_decref(identity);
    return NULL;
}

static void append_value(sd_string *text, const json_t *value) {
    double real = json_real_value(value);
    if (json_is_string(value))
        sd_string_printf(text, "%.100s", json_string_value(value));
    else if (json_is_integer(value))
        sd_string_printf(text, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    else if (json_is_real(value))
        sd_string_printf(text, "%s", scalar_text(SURD_F64, &real).s);
    else
        sd_string_printf(text, "%s", json_is_true(value) ? "given" : "not given");
}

enum { MOST_SHOWN = 3 };

/* Each is a line, as in "KEY was OLD, and is now NEW". */
typedef struct {
    const char *verb, *between, *after;
    sd_string lines;
    int count;
} differences;

static void compare(differences *found, const char *key, const json_t *old, const json_t *fresh) {
    if (json_equal(old, fresh) || ++found->count > MOST_SHOWN) return;
    sd_string_printf(&found->lines, "\n  %.80s %s ", key, found->verb);
    append_value(&found->lines, old);
    sd_string_printf(&found->lines, "%s", found->between);
    append_value(&found->lines, fresh);
    sd_string_printf(&found->lines, "%s", found->after);
    if (strcmp(key, "--schedule-steps") == 0)
        sd_string_printf(&found->lines, " (by default it is the length of the run)");
}

static surd_status conclude(differences *found, surd_status failure, const char *heading) {
    if (found->count > MOST_SHOWN)
        sd_string_printf(&found->lines, "\n  and %d more", found->count - MOST_SHOWN);
    char *text = sd_string_finish(&found->lines);
    surd_status status = text ? SURD_OK : SURD_E_MEMORY;
    if (text && found->count) status = sd_fail(failure, "%s%s", heading, text);
    sd_free(text);
    return status;
}

static void compare_all(differences *found, json_t *old, json_t *fresh) {
    for (void *at = json_object_iter(old); at; at = json_object_iter_next(old, at)) {
        const char *key = json_object_iter_key(at);
        compare(found, key, json_object_iter_value(at), json_object_get(fresh, key));
    }
}

/* A setting that a later version adds is not held against an earlier checkpoint. */
surd_status identity_compare(json_t *saved, json_t *now) {
    differences found = {.verb = "was", .between = ", and is now ", .after = ""};
    compare_all(&found, saved, now);
    return conclude(&found, SURD_E_ARGUMENT, "");
}

surd_status identity_compare_ranks(json_t *leaders, json_t *own, int rank) {
    char after[32];
    snprintf(after, sizeof after, " on rank %d", rank);
    differences found = {.verb = "is", .between = " on rank 0, but ", .after = after};
    compare_all(&found, leaders, own);
    for (void *at = json_object_iter(own); at; at = json_object_iter_next(own, at))
        if (!json_object_get(leaders, json_object_iter_key(at)))
            compare(&found, json_object_iter_key(at), NULL, json_object_iter_value(at));
    return conclude(&found, SURD_E_PEER, "the ranks disagree:");
}
