/* The command in a wheel. All its code is in the library there, so that none is carried twice. */
int surd_internal_main(int count, char **arguments);

int main(int count, char **arguments) { return surd_internal_main(count, arguments); }
