surd_add_test(text_language SOURCES test_language.c support.c)
surd_add_test(text_state SOURCES test_state.c support.c)
surd_add_test(text_errors SOURCES test_errors.c support.c)
