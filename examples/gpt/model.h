/* A small GPT, with rotary embeddings for the positions. */
#ifndef GPT_MODEL_H
#define GPT_MODEL_H

#include <surd/surd.h>

enum { LAYERS = 4, HEADS = 4, WIDTH = 128, CONTEXT = 128 };

/* For tokens (n, CONTEXT), the logits (n, CONTEXT, vocabulary) of the token after each. */
surd_value *gpt(surd_value *tokens, int64_t vocabulary);

#endif
