# Sanitizers and emulators need more address space than these tests allow, and more time.
if(SURD_IO AND NOT SURD_SANITIZE AND NOT CMAKE_CROSSCOMPILING AND NOT SURD_EMULATE_AVX512)
    surd_add_pytest(limits_readers PATH test_readers.py)
    set_tests_properties(limits_readers PROPERTIES LABELS slow)
endif()
