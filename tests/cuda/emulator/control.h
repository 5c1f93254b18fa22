/* What a test may ask of the emulated driver. Find the functions with dlsym in libcuda.so.1: the
 * real driver has none of them, which is also how a test tells the two apart.
 *
 * These variables must be set before the first call:
 *   SURD_EMULATOR_DEVICES  how many devices there are; 1 by default, and 0 is a driver with no GPU
 *   SURD_EMULATOR_MEMORY   the bytes of memory on each; 8 GiB by default
 *   SURD_EMULATOR_ARCH     their compute capability; 90 by default
 *   SURD_EMULATOR_DRIVER   the driver's version; 13000 by default
 * These are read when they are needed:
 *   SURD_EMULATOR_NVRTC    NVRTC's minor version. By default it is above 1000, and changes with the
 *                          emulator, so that no cache takes an image for another's
 *   SURD_EMULATOR_KEEP     a folder in which NVRTC leaves each source, under a line of its options
 *   SURD_EMULATOR_CALLS    a file that gets a line "name count" per function when the process ends
 *
 * What the hardware would report as an error, or get wrong in silence, is explained on standard
 * error after "CUDA emulator:". A fault in queued work makes every later call on its context fail.
 * Functions go by their names in src/cuda/api.h, as in "cuMemAlloc" or "nvrtcCompileProgram". */
#ifndef TESTS_CUDA_EMULATOR_CONTROL_H
#define TESTS_CUDA_EMULATOR_CONTROL_H

#include <stddef.h>

#define EMU_EXPORT __attribute__((visibility("default")))

/* How often a function has been called. NULL: all of them. -1 if there is no such function. */
EMU_EXPORT long emu_calls(const char *function);

/* How many of a kind exist now: "device bytes", "device allocations", "pinned allocations",
 * "streams", "events", "modules", "graphs", "graph executables", "programs" or "queued operations".
 * Or how many there have been: "faults", "kernels run", "products run" or "tf32 products run".
 * -1 for an unknown kind. */
EMU_EXPORT long emu_count(const char *kind);

/* Sets the memory of every device, and returns what it was. */
EMU_EXPORT size_t emu_limit_memory(size_t bytes);

/* Makes the `nth` call of a function from now on return `error`, and do nothing; 1 is the next
 * call, and 0 none. Returns what was left of the previous count: 0 once that call has failed. */
EMU_EXPORT long emu_fail(const char *function, long nth, int error);

#endif
