/* Exchanging tensors with other libraries through DLPack, without a copy.
 * DLPack's structure carries no stream: order the two sides' work on a GPU with surd_stream_wait or
 * surd_stream_synchronize. */
#ifndef SURD_DLPACK_H
#define SURD_DLPACK_H

#include <surd/tensor.h>

struct DLManagedTensor;
struct DLManagedTensorVersioned;

/* On success the tensor owns `managed`, and calls its deleter when the last reference goes.
 * On failure it is still the caller's. */
SURD_API surd_tensor *surd_tensor_from_dlpack(struct DLManagedTensor *managed);
/* The result holds a reference to the tensor until its deleter is called. */
SURD_API struct DLManagedTensor *surd_tensor_to_dlpack(surd_tensor *tensor);

/* The same with the structure of DLPack 1, which can also say that the memory is read-only. surd
 * then refuses to write to the tensor, and passes the flag on. */
SURD_API surd_tensor *surd_tensor_from_dlpack_versioned(struct DLManagedTensorVersioned *managed);
SURD_API struct DLManagedTensorVersioned *surd_tensor_to_dlpack_versioned(surd_tensor *tensor);

#endif
