/* A folder of its own for each test of files. */
#ifndef TESTS_IO_FOLDER_H
#define TESTS_IO_FOLDER_H

#include "support/test.h"

int enter_folder(void **state);
int leave_folder(void **state);
#define in_folder(test) cmocka_unit_test_setup_teardown(test, enter_folder, leave_folder)

int count_files(bool remove_them);
void write_bytes(const char *path, const void *bytes, size_t size);
/* The file must be smaller than the room, and not empty. */
size_t read_bytes(const char *path, char *bytes, size_t room);
/* Of the last error. */
void expect_message(const char *part);

#endif
