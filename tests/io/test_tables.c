/* Tables as people save them. */
#include "io/folder.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <surd/io.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

static int failures;

/* As in "1 2; 3 4" for a matrix of integers and "1.5 2." for a vector of floats, or the error.
 * Frees the tensor. */
static const char *text_of(surd_tensor *tensor) {
    static char text[256];
    if (!tensor) return surd_last_error();
    int64_t width = surd_tensor_rank(tensor) == 2 ? surd_tensor_shape(tensor)[1] : 0;
    const void *data = surd_tensor_data(tensor);
    char *at = text, *end = text + sizeof text;
    for (int64_t i = 0; i < surd_tensor_count(tensor) && end - at > 40; i++) {
        bool is_whole = surd_tensor_dtype(tensor) == SURD_I64;
        int length = is_whole ? snprintf(at, 32, "%" PRId64, ((const int64_t *)data)[i])
                              : snprintf(at, 32, "%.10g", ((const double *)data)[i]);
        bool lacks_point = !is_whole && !strpbrk(at, ".ei");
        at += length;
        at += snprintf(at, 8, "%s%s ", lacks_point ? "." : "",
                       width && (i + 1) % width == 0 ? ";" : "");
    }
    at[width ? -2 : -1] = '\0';
    surd_tensor_free(tensor);
    return text;
}

/* All the cases that fail are listed before the test does. */
static void check(const char *table, const char *key, const char *expected, bool is_error) {
    write_bytes("t", table, strlen(table));
    surd_tensor *tensor = surd_load("t", key);
    bool failed = !tensor;
    const char *got = text_of(tensor);
    if (is_error ? failed && strstr(got, expected) : strcmp(got, expected) == 0) return;
    print_error("%s\nwith key %s gave %s\nand not %s\n", table, key ? key : "NULL", got, expected);
    failures++;
}

static void expect_no_failures(void) {
    int count = failures;
    failures = 0;
    assert_int_equal(count, 0);
}

static void every_form_gives_the_same_numbers(void **state) {
    (void)state;
    static const char *const forms[] = {
        "x,y\n1.5,-2\n3,1234.25\n",
        "x,y\r\n1.5,-2\r\n3,1234.25",
        "x,y\r1.5,-2\r3,1234.25\r\x1A",
        "\xEF\xBB\xBFx,y\n1.5,-2\n3,1234.25\n",
        "x;y\n1,5;-2\n3;1234,25\n",
        "x;y\n1,5;-2\n3;1.234,25\n",
        "x;y;\n1,5;-2;\n;;\n3;1 234,25;\n",
        "x;y\n1.5;-2\n3;1'234.25\n",
        "sep=:\nx:y\n1.5:-2\n3:1234.25\n",
        "x\ty\n1,5\t-2\n3\t1234,25\n",
        "x\t\ty\n1.5\t-2\n3\t\t1234.25\n",
        "  x    y\n 1.5  -2\n 3    1234.25  \n",
        "x y\n1,5 -2\n3 1234,25\n",
        "| x | y |\n|---|---|\n| 1.5 | -2 |\n| 3 | 1234.25 |\n",
        "x , y\n1.5 ,\t-2\n3,\xC2\xA0 1234.25\n",
        "\"x\",\"y\"\n\"1,5\",\"-2\"\n\"3\",\"1234,25\"\n",
        "'x','y'\n'1.5',-2\n3,\"1,234.25\"\n",
        "x,y\n+15e-1,\u22122.\n.3E1,1.23425D+03\n",
        "Run 5, second try\n\nx,y\n1.5,-2\n3,1234.25\n",
        "Results;\n2024;\nOperator;Ann\nx;y\n1,5;-2\n3;1234,25\nSource: the lab;\n",
        "Experiment 7\nx\ty\n1.5\t-2\n3\t1234.25\n",
        "Two words\nx y\n1.5 -2\n3 1234.25\n",
        "# made today\nx,y\n\n1.5,-2 # odd, but so\n% a\n// b\n  \n3,1234.25\n\n",
        "# made today\n# x,y\n1.5,-2\n3,1234.25\n",
        "# x y\n1.5,-2\n3,1234.25\n",
        "A title\n# x y\n1.5 -2 # late\n3 1234.25\n",
        " X (s) , Y [m/s] \n1.5,-2\n3,1234.25\n",
        "X (s) Y [kg m]\n1.5 -2\n3 1234.25\n",
        "x in s    y / m\n1.5       -2\n3         1234.25\n",
        "x/s;y (\260C)\n1,5;-2\n3;1234,25\n",
        "Data:  x  y\n1.5 -2\n3 1234.25\n",
        "x,y\ns,m\n1.5,-2\n3,1234.25\n",
        "x,y\n(s),[m]\n1.5,-2\n3,1234.25\n",
        "note,y,x\n\"a, \"\"b\"\"\nc\",-2,1.5\n5\" nail,1234.25,3\n",
        "name\tx\ty\nItem 5\t1.5\t-2\nItem #6\t3\t1234.25\n",
        ",x,y\n0,1.5,-2\n1,3,1234.25\n",
        "#,x,y\n1,1.5,-2\n2,3,1234.25\n",
        "\"x\" \"y\"\n\"1\" 1.5 -2\n\"2\" 3 1234.25\n",
        "x note y\n1,5 a -2,0\n3,0 b 1234,25\n",
        "name,x,y\nItem 5,1.5,-2\nItem 6,3,1234.25\n",
        "x,y,note\n1.5,-2\n3,1234.25\n",
        "x,y\n,7\n1.5,-2\nNA,1\n#N/A,1\n4,nan\n5\n3,1234.25\n6,-\n",
        "x y\n7\n1.5 -2\n3 1234.25\n",
    };
    for (size_t i = 0; i < COUNT(forms); i++) check(forms[i], "x,y", "1.5 -2.; 3. 1234.25", false);
    expect_no_failures();
}

static void utf16_is_read_in_either_order(void **state) {
    (void)state;
    static const char latin[] = "\xE9\ty\r\n1,5\t2\r\n";
    for (int big = 0; big < 2; big++) {
        unsigned char bytes[2 * sizeof latin] = {0};
        bytes[big] = 0xFF;
        bytes[!big] = 0xFE;
        for (size_t i = 0; latin[i]; i++) bytes[2 + 2 * i + big] = (unsigned char)latin[i];
        write_bytes("t", bytes, sizeof bytes);
        assert_string_equal(text_of(surd_load("t", "é,y")), "1.5 2.");
        write_bytes("t", bytes, sizeof bytes - 5);
        assert_null(surd_load("t", NULL));
        expect_message("line 2: the UTF-16 text is damaged");
    }
}

#define WIDE "label,p0,p1,p2\n7,1,2,3\n8,4,5,6\n"

static void keys_pick_columns_and_values_pick_the_dtype(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {WIDE, NULL, "7 1 2 3; 8 4 5 6"},
        {WIDE, "label", "7 8"},
        {WIDE, "0", "7 8"},
        {WIDE, "-1", "3 6"},
        {WIDE, "0:1", "7; 8"},
        {WIDE, "1:", "1 2 3; 4 5 6"},
        {WIDE, ":-2", "7 1; 8 4"},
        {WIDE, "p0:p2", "1 2 3; 4 5 6"},
        {WIDE, "P2, 0:2,p2", "3 7 1 3; 6 8 4 6"},
        {"1,2\n3,4\n", NULL, "1 2; 3 4"},
        {"1 234\n2 345\n", NULL, "1 234; 2 345"},
        {"1,,2,\n3,,4,\n", NULL, "1 2; 3 4"},
        {"5", NULL, "5"},
        {"y\n1\n2\n", NULL, "1 2"},
        {"y\n1,5\n2\n3,25\n", "y", "1.5 2. 3.25"},
        {"sep=;\ny\n1,5\n2,5\n", "y", "1.5 2.5"},
        {"0,1,label\n0.5,1.5,3\n2.5,3.5,4\n", "label", "3 4"},
        {"year,2020,1\n1,2,3\n4,5,6\n", "2020,'1',1", "2 3 2; 5 6 5"},
        {"Wind Speed (m/s),t\n1,2\n", "wind_speed", "1"},
        {"t,T\n1,2\n", "T", "2"},
        {"\"a,b\",a:b,a,b\n1,2,3,4\n", "a,b", "1"},
        {"\"a,b\",a:b,a,b\n1,2,3,4\n", "'a:b',b", "2 4"},
        {"true,pred\nTRUE,1\nfalse,0\n", "true", "1 0"},
        {"y\n1.000000000000000000e+00\n2.0\n1e3\n", NULL, "1 2 1000"},
        {"9223372036854775807\n-9223372036854775808\n", NULL,
         "9223372036854775807 -9223372036854775808"},
        {"1\n9223372036854775808\n", NULL, "1. 9.223372037e+18"},
        {"1\n-0\n-inf\n1e999\n", NULL, "1. -0. -inf inf"},
        {"x;y\n1,234;2,345\n", NULL, "1.234 2.345"},
        {"x;y\n1.234;2.345,5\n", NULL, "1234. 2345.5"},
        {"x,y\n\"1,234\",2.5\n", NULL, "1234. 2.5"},
        {"x;y\n1.234;2,5\n0.5;1,234\n", NULL, "1.234 2.5; 0.5 1.234"},
        {"kind,v\nsum,1\na,2\nb,3\nsum,4\n", "v", "1 2 3 4"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) check(cases[i][0], cases[i][1], cases[i][2], false);
    expect_no_failures();
}

static void errors_say_where(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {"x,y\r\n\r\n1,2\r\n3,4 m\r\n", "y", "t: line 4, column 2 (y): '4 m' is not a number"},
        {"x,y\nabc,2\n3,4\n", "0", "line 2, column 1 (x): 'abc'"},
        {"x,y\n1.5.1,2\nabc,3\n4,5\n6,7\n", "0", "line 2, column 1 (x): '1.5.1'"},
        {"x,y\n#DIV/0!,<0.1\n3,4\n", "0", "line 2, column 1 (x): '#DIV/0!'"},
        {"1,2o\n3,4\n", NULL, "line 1, column 2: '2o'"},
        {"x,y\n1,2\nx,y\n3,4\n", "x", "line 3, column 1"},
        {"x,y\n1,2\n3,\"4\n5,6\n", "y", "line 3, column 2"},
        {"day,y\n01.02.2024,2\n", NULL, "pick the columns"},
        {"x,y\n1,5,2,5\n3,5,4,5\n", "x", "line 2 has 4 cells, but the header on line 1 has 2"},
        {"1 2\n3 4\n5 6 7\n8 9\n", NULL, "line 3 has 3 cells, but most have 2"},
        {"y\n1,5\n2,5\n", NULL, "line 2, column 1: '1,5' may be one number or two"},
        {"x\ty\n1,234\t2\n", NULL, "line 2, column 1 (x): '1,234' may have a decimal mark or"},
        {"x;y\n1,5;2\n1.234;3\n", NULL, "line 3, column 1 (x): '1.234' may have"},
        {"n,v\na,1\nb,2\nTotal,3\n", "v", "line 4: 'Total' seems to sum up"},
        {"x,y\n1,\n,2\n", NULL, "each of its 2 rows lacks a cell"},
        {"x,y\n1,\n2,\n", "y", "the column 'y' is empty"},
        {"x,y\n", NULL, "no rows of numbers"},
        {"x (s),x (ms)\n1,2\n", "x", "'x' may mean 'x (s)' or 'x (ms)'"},
        {"1,2\n", "x", "pick by number, from 0 to 1"},
        {WIDE, "q", "no column 'q'; line 1 has 'label', 'p0', 'p1', 'p2'"},
        {WIDE, "4", "no column 4"},
        {WIDE, "-5:", "no column -5"},
        {WIDE, "p2:p0", "holds no column"},
        {WIDE, "0:4:2", "not a list of columns"},
        {WIDE, "", "no column ''"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) check(cases[i][0], cases[i][1], cases[i][2], true);
    expect_no_failures();
}

static void rows_line_up_and_drops_are_counted(void **state) {
    (void)state;
    static const char table[] = "X (s),y,z,note\n1,10,,\n2,,5,a\n3,30,6,\n,40,7,b\n";
    write_bytes("t", table, strlen(table));
    surd_archive *archive = surd_archive_open("t");
    assert_string_equal(surd_archive_name(archive, 0), "X (s)");
    assert_null(surd_archive_name(archive, 4));
    assert_true(surd_archive_has(archive, "x"));
    assert_false(surd_archive_has(archive, "s"));
    assert_string_equal(text_of(surd_archive_read(archive, "x")), "3");
    assert_string_equal(text_of(surd_archive_read(archive, "y")), "30");
    assert_int_equal(surd_archive_dropped_rows(archive), 3);
    surd_tensor *tensors[2];
    assert_ok(surd_archive_read_together(archive, 2, (const char *[]){"x", "y"}, tensors));
    assert_int_equal(surd_archive_dropped_rows(archive), 2);
    surd_archive_free(archive);
    assert_string_equal(text_of(tensors[0]), "1 3");
    assert_string_equal(text_of(tensors[1]), "10 30");
}

static uint64_t draw(uint64_t *random) {
    *random = *random * 6364136223846793005U + 1442695040888963407U;
    return *random >> 11;
}

/* Every other one is near the middle between two doubles, where rounding twice goes wrong. */
static void print_hard_number(FILE *file, uint64_t *random, int i) {
    long double number = (long double)(draw(random) | UINT64_C(1) << 52) + (i % 2) * 0.5L;
    for (uint64_t halvings = draw(random) % (i % 50 ? 90 : 1130); halvings > 0; halvings--)
        number /= 2;
    int digits = i % 101 == 0 ? 900 : 10 + (int)(draw(random) % 14);
    fprintf(file, i % 3 ? "%.*Le\n" : "-%.*Lf\n", digits, number);
}

static void numbers_are_rounded_as_strtod_does(void **state) {
    (void)state;
    enum { NUMBERS = 20000 };
    FILE *file = fopen("t", "w+");
    assert_non_null(file);
    uint64_t random = 1;
    for (int i = 0; i < NUMBERS; i++) print_hard_number(file, &random, i);
    rewind(file);
    surd_tensor *tensor = surd_load("t", NULL);
    assert_int_equal(surd_tensor_count(tensor), NUMBERS);
    const double *got = surd_tensor_data(tensor);
    for (char line[1024]; fgets(line, sizeof line, file); got++)
        if (*got != strtod(line, NULL)) fail_msg("%s gave %.17g", line, *got);
    fclose(file);
    surd_tensor_free(tensor);
}

/* For the sanitizers: whatever the text, there are rows or an error that blames it. */
static void scrambled_tables_are_read_or_refused(void **state) {
    (void)state;
    static const char *const pieces[] = {",", ";", "\t", " ",   "\n",   "\n",  "\r", "\"",
                                         "'", "#", "1",  "234", ".",    "e",   "-",  "x",
                                         "(", ":", "|",  "NA",  "\xC2", "\xA0"};
    static const char *const keys[] = {NULL, "x", "1:", "-1"};
    uint64_t random = 1;
    int read = 0;
    for (int i = 0; i < 3000; i++) {
        char table[128] = "x,y\n1,2\n";
        size_t length = i % 2 ? strlen(table) : 0;
        for (uint64_t left = 1 + draw(&random) % 30; left > 0; left--)
            length +=
                (size_t)snprintf(table + length, 4, "%s", pieces[draw(&random) % COUNT(pieces)]);
        remove("t");
        write_bytes("t", table, length);
        surd_tensor *tensor = surd_load("t", keys[draw(&random) % COUNT(keys)]);
        assert_true(tensor
                        ? surd_tensor_count(tensor) > 0
                        : surd_last_status() == SURD_E_FORMAT || surd_last_status() == SURD_E_NAME);
        read += tensor != NULL;
        surd_tensor_free(tensor);
    }
    assert_in_range(read, 100, 2900);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        in_folder(every_form_gives_the_same_numbers),
        in_folder(utf16_is_read_in_either_order),
        in_folder(keys_pick_columns_and_values_pick_the_dtype),
        in_folder(errors_say_where),
        in_folder(rows_line_up_and_drops_are_counted),
        in_folder(numbers_are_rounded_as_strtod_does),
        in_folder(scrambled_tables_are_read_or_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
