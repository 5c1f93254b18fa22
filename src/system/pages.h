/* Memory in whole pages. NULL or false comes with errno, and reports no error. */
#ifndef SD_SYSTEM_PAGES_H
#define SD_SYSTEM_PAGES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A copy of machine code that can be run, but no longer written. */
void *sd_map_code(const void *code, size_t bytes);
/* Part of a file, from any offset. What is written to it shows nowhere else. */
void *sd_map_file(int descriptor, uint64_t offset, size_t bytes, bool writable);
/* Takes what those gave, and the same size. */
void sd_unmap(const void *data, size_t bytes);

/* The least of the machine's memory, its container's and the process's address space. */
uint64_t sd_usable_memory(void);

/* Hints about memory from the heap. The second lets the whole pages within it become zeros. */
void sd_prefer_huge_pages(void *start, size_t bytes);
void sd_discard_pages(void *start, size_t bytes);

#endif
