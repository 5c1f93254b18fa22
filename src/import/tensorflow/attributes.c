#include "import/tensorflow/tensorflow.h"

/* As in any protobuf map, the last entry of a name counts. */
const Sd__Tf__Attribute *sd_tf_attribute(const sd_tf_node *node, const char *name) {
    for (size_t i = node->message->n_attributes; i-- > 0;)
        if (strcmp(node->message->attributes[i]->key, name) == 0)
            return node->message->attributes[i]->value;
    return NULL;
}

static const Sd__Tf__Attribute *find(const sd_import_call *call, const char *name) {
    return sd_tf_attribute(call->node->source, name);
}

static bool is_of_kind(const sd_import_call *call, const char *name, bool is_right) {
    if (!is_right)
        sd_call_fail(call, SURD_E_FORMAT, "its attribute '%s' is of the wrong kind", name);
    return is_right;
}

int64_t sd_tf_int(const sd_import_call *call, const char *name, int64_t fallback) {
    const Sd__Tf__Attribute *found = find(call, name);
    return found && is_of_kind(call, name, found->has_integer) ? found->integer : fallback;
}

double sd_tf_real(const sd_import_call *call, const char *name, double fallback) {
    const Sd__Tf__Attribute *found = find(call, name);
    return found && is_of_kind(call, name, found->has_real) ? found->real : fallback;
}

bool sd_tf_flag(const sd_import_call *call, const char *name, bool fallback) {
    const Sd__Tf__Attribute *found = find(call, name);
    return found && is_of_kind(call, name, found->has_flag) ? found->flag != 0 : fallback;
}

const char *sd_tf_text(const sd_import_call *call, const char *name, const char *fallback) {
    const Sd__Tf__Attribute *found = find(call, name);
    if (!found && fallback) return fallback;
    if (!found) sd_call_fail(call, SURD_E_FORMAT, "its attribute '%s' is missing", name);
    if (!found || !is_of_kind(call, name, found->has_text) || !found->text.len) return "";
    char *text = surd_internal_allocate(call->graph, found->text.len + 1, 1);
    return text ? memcpy(text, found->text.data, found->text.len) : "";
}

int sd_tf_word(const sd_import_call *call, const char *name, const char *fallback,
               const char *const *words) {
    const char *text = sd_tf_text(call, name, fallback);
    for (int i = 0; words[i]; i++)
        if (strcmp(text, words[i]) == 0) return i;
    sd_call_fail(call, SURD_E_FORMAT, "the %s '%.64s' is not supported", name, text);
    return 0;
}

sd_numbers sd_tf_ints(const sd_import_call *call, const char *name) {
    const Sd__Tf__Attribute *found = find(call, name);
    sd_numbers numbers = {0};
    if (!found || !is_of_kind(call, name, found->list != NULL)) return numbers;
    if (found->list->n_integers > SD_LONGEST_LIST)
        sd_call_fail(call, SURD_E_FORMAT, "its attribute '%s' is too long", name);
    else
        numbers.count = (int)found->list->n_integers;
    for (int i = 0; i < numbers.count; i++) numbers.at[i] = found->list->integers[i];
    return numbers;
}

surd_dtype sd_tf_dtype_in(const sd_import_call *call, const char *name, surd_dtype fallback) {
    const Sd__Tf__Attribute *found = find(call, name);
    if (!found || !is_of_kind(call, name, found->has_dtype)) return fallback;
    const char *problem = sd_tf_dtype(found->dtype, &fallback);
    if (problem) sd_call_fail(call, SURD_E_FORMAT, "its result %s", problem);
    return fallback;
}

bool sd_tf_channels_first(const sd_import_call *call) {
    static const char *const formats[] = {"NHWC", "NCHW", "NDHWC", "NCDHW", NULL};
    return sd_tf_word(call, "data_format", "NHWC", formats) % 2;
}
