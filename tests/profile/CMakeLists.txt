surd_add_test(profile SOURCES profile.c ../api/harness.c EVERY_ISA)
