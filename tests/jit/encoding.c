/* What the x86-64 target writes, read back by Capstone. It needs no AVX on this processor. */
#include "cpu/jit/x86.h"
#include "support/test.h"

#include <capstone.h>
#include <stdio.h>
#include <string.h>

enum { LONGEST_TEXT = 4096, STREAMS = 13, NONE = SD_IR_NONE };

static csh capstone;
static sd_target target;
static sd_jit_request request;

static void begin(const char *isa, surd_dtype real) {
    static sd_jit_stream streams[STREAMS];
    for (int i = 0; i < STREAMS; i++) streams[i].varies = i != 1;
    request = (sd_jit_request){.real = real, .streams = streams, .stream_count = STREAMS};
    target.machine = sd_target_machine(isa);
    target.request = &request;
    sd_assembly_start(&target.assembly);
}

/* Takes what was written, as "first; second". It starts at address 0. */
static const char *disassembly(void) {
    static char text[LONGEST_TEXT];
    sd_bytes code = {0};
    size_t starts[SD_SECTION_COUNT], used = 0;
    assert_true(sd_assembly_link(&target.assembly, sd_target_resolve, &code, starts));
    const uint8_t *at = code.items + starts[SD_USUAL_CODE];
    size_t left = target.assembly.sections[SD_USUAL_CODE].count;
    cs_insn *one = cs_malloc(capstone);
    text[0] = 0;
    for (uint64_t address = 0; cs_disasm_iter(capstone, &at, &left, &address, one);)
        used += (size_t)snprintf(text + used, sizeof text - used, "%s%s%s%s", used ? "; " : "",
                                 one->mnemonic, one->op_str[0] ? " " : "", one->op_str);
    if (left)
        snprintf(text + used, sizeof text - used, " and %zu bytes that are no instruction", left);
    cs_free(one, 1);
    sd_free(code.items);
    sd_assembly_start(&target.assembly);
    return text;
}

/* Capstone 4 cannot read all of AVX-512. */
static void check_code(const char *expected, int line) {
    const char *written = disassembly();
    if (CS_API_MAJOR < 5 && sd_x86_is_evex(target.machine)) return;
    if (strcmp(written, expected) != 0)
        fail_msg("line %d: wrote\n  %s\nin place of\n  %s", line, written, expected);
}

#define expect_code(text) check_code(text, __LINE__)

/* In a pattern, $0 is the result and $1 to $3 the operands, as whole vectors. With x, y or k after
 * the $ they are that kind of register. # is "s" or "d" by the width, and % is "d" or "q". */
static const char *fill(const char *pattern, const sd_place *places) {
    static char text[LONGEST_TEXT];
    char whole = sd_x86_is_evex(target.machine) ? 'z' : 'y';
    size_t used = 0;
    for (const char *c = pattern; *c; c++) {
        if (*c != '$') {
            text[used++] = (*c == '#'   ? "sd"
                            : *c == '%' ? "dq"
                                        : (char[]){*c, *c})[sd_x86_is_wide(&target)];
            continue;
        }
        char kind = strchr("xyk", c[1]) ? *++c : whole;
        sd_place place = places[*++c - '0'];
        if (place.kind == SD_IN_FRAME)
            used += (size_t)sprintf(text + used, "%cmmword ptr [rdi + %#x]", kind, place.index);
        else if (kind == 'k')
            used += (size_t)sprintf(text + used, "k%d", place.index + 1);
        else
            used += (size_t)sprintf(text + used, "%cmm%d", kind, place.index);
    }
    text[used] = 0;
    return text;
}

typedef struct {
    sd_ir_code code;
    const char *pattern;
    int immediate;
    const char *isa; /* NULL for both */
    surd_dtype real; /* SURD_BOOL for both */
} op_case;

static const op_case op_cases[] = {
    {SD_IR_ADD, "vaddp# $0, $1, $2"},
    {SD_IR_SUB, "vsubp# $0, $1, $2"},
    {SD_IR_MUL, "vmulp# $0, $1, $2"},
    {SD_IR_DIV, "vdivp# $0, $1, $2"},
    {SD_IR_SQRT, "vsqrtp# $0, $1"},
    {SD_IR_FLOOR, "vroundp# $0, $1, 9", 0, "avx2"},
    {SD_IR_FLOOR, "vrndscalep# $0, $1, 9", 0, "avx512"},
    {SD_IR_LESSER, "vminp# $0, $1, $2"},
    {SD_IR_GREATER, "vmaxp# $0, $1, $2"},
    {SD_IR_AND, "vandp# $0, $1, $2"},
    {SD_IR_OR, "vorp# $0, $1, $2"},
    {SD_IR_XOR, "vxorp# $0, $1, $2"},
    {SD_IR_ADD_BITS, "vpadd% $0, $1, $2"},
    {SD_IR_SUB_BITS, "vpsub% $0, $1, $2"},
    {SD_IR_SHIFT_LEFT, "vpsll% $0, $1, 0x14", 20},
    {SD_IR_SHIFT_RIGHT, "vpsrl% $0, $1, 3", 3},
    {SD_IR_SELECT, "vblendvp# $0, $3, $2, $1", 0, "avx2"},
    {SD_IR_SELECT, "vblendmp# $0 {$k1}, $3, $2", 0, "avx512"},
    {SD_IR_WIDEN, "vpmovzxb% $0, $x1", 1},
    {SD_IR_WIDEN, "vpmovzxwd $0, $x1", 2, "avx2", SURD_F32},
    {SD_IR_WIDEN, "vpmovzxwd $0, $y1", 2, "avx512", SURD_F32},
    {SD_IR_NARROW, "vpackusdw $0, $1, $1; vpermq $0, $0, 8", 2, "avx2", SURD_F32},
    {SD_IR_NARROW,
     "vpackusdw $0, $1, $1; vpermq $0, $0, 8; vpackusdw $x0, $x0, $x0; vpackuswb $x0, $x0, $x0", 1,
     "avx2", SURD_F64},
    {SD_IR_NARROW, "vpmov%b $x0, $1", 1, "avx512"},
    {SD_IR_NARROW, "vpmovdw $y0, $1", 2, "avx512", SURD_F32},
    {SD_IR_FROM_HALVES, "vcvtph2ps $0, $x1", 0, "avx2", SURD_F32},
    {SD_IR_FROM_HALVES, "vcvtph2ps $0, $y1", 0, "avx512", SURD_F32},
    {SD_IR_TO_HALVES, "vcvtps2ph $x0, $1, 0", 0, "avx2", SURD_F32},
    {SD_IR_TO_HALVES, "vcvtps2ph $y0, $1, 0", 0, "avx512", SURD_F32},
    {SD_IR_FRACTION, "vgetmantp# $0, $1, 7", 0, "avx512"},
    {SD_IR_BINADE, "vgetexpp# $0, $1", 0, "avx512"},
    {SD_IR_NOT_NORMAL, "vfpclassp# $k0, $1, 0xbf", 0, "avx512"},
    {SD_IR_PERMUTE, "vpermps $0, $1, $2", 0, NULL, SURD_F32},
    {SD_IR_MUL_WORDS, "vpmuludq $0, $1, $2", 0, "avx2", SURD_F64},
    {SD_IR_ZIP_FIRSTS, "vunpcklpd $0, $1, $2", 0, "avx2", SURD_F64},
    {SD_IR_ZIP_SECONDS, "vunpckhpd $0, $1, $2", 0, "avx2", SURD_F64},
    {SD_IR_LT, "vcmplt_oqp# $0, $1, $2", 0, "avx2"},
    {SD_IR_LE, "vcmple_oqp# $0, $1, $2", 0, "avx2"},
    {SD_IR_EQ, "vcmpeq_osp# $0, $1, $2", 0, "avx2"},
    {SD_IR_NE, "vcmpneq_usp# $0, $1, $2", 0, "avx2"},
    {SD_IR_NOT_LE, "vcmpnle_uqp# $0, $1, $2", 0, "avx2"},
    {SD_IR_UNORDERED, "vcmpunord_sp# $0, $1, $2", 0, "avx2"},
    {SD_IR_LT, "vcmplt_oqp# $k0, $1, $2", 0, "avx512"},
    {SD_IR_GREATER_BITS, "vpcmpgt% $0, $1, $2", 0, "avx2"},
    {SD_IR_GREATER_BITS, "vpcmpgt% $k0, $1, $2", 0, "avx512"},
    {SD_IR_BOTH, "vandp# $0, $1, $2", 0, "avx2"},
    {SD_IR_EITHER, "vorp# $0, $1, $2", 0, "avx2"},
    {SD_IR_BOTH, "kandw $k0, $k1, $k2", 0, "avx512"},
    {SD_IR_EITHER, "korw $k0, $k1, $k2", 0, "avx512"},
};

static sd_place reg(int number) { return (sd_place){SD_IN_REGISTER, number, NULL}; }
static sd_place slot(int offset) { return (sd_place){SD_IN_FRAME, offset, NULL}; }

static void write_op(sd_ir_code code, int immediate, int operands, const sd_place *places) {
    sd_ir_op op = {
        code, {0, operands > 1 ? 0 : NONE, operands > 2 ? 0 : NONE}, .immediate = immediate};
    sd_target_op(&target, &op, places[0].index, places + 1);
}

/* Every register in every position, and the last operand that may be in memory there as well. */
static void check_case(const op_case *c) {
    int operands = strstr(c->pattern, "$3")                                ? 3
                   : strstr(c->pattern, "$2") || strstr(c->pattern, "$k2") ? 2
                                                                           : 1;
    int position = operands > 1 ? 2 : 1;
    for (int turn = 0; turn < 64; turn++) {
        sd_place places[4];
        for (int i = 0; i < 4; i++) {
            char mask[] = {'$', 'k', (char)('0' + i), 0};
            int count = target.machine->registers[strstr(c->pattern, mask) != NULL];
            places[i] = reg((turn * (2 * i + 1) + 5 * i) % count);
        }
        if (turn >= 32 && sd_target_may_read_memory(c->code) >> (position - 1) & 1)
            places[position] = slot(turn % 2 ? 64 : 64 * 200);
        write_op(c->code, c->immediate, operands, places);
        expect_code(fill(c->pattern, places));
    }
}

static const char *const isas[] = {"avx2", "avx512"};

static void each_op_in_each_register(void **state) {
    (void)state;
    for (const op_case *c = op_cases; c < op_cases + SD_COUNT(op_cases); c++) {
        for (int i = 0; i < 4; i++) {
            surd_dtype real = i % 2 ? SURD_F64 : SURD_F32;
            if ((c->isa && strcmp(c->isa, isas[i / 2]) != 0) || (c->real && c->real != real))
                continue;
            begin(isas[i / 2], real);
            check_case(c);
        }
    }
}

static void operands_are_swapped_or_overwritten_as_need_be(void **state) {
    (void)state;
    const sd_place m = slot(64), d = reg(9), x = reg(2), y = reg(12), z = reg(7);
    const struct {
        sd_ir_code code;
        sd_place places[4];
        const char *pattern;
    } cases[] = {
        {SD_IR_FMA, {d, d, x, m}, "vfmadd213p# $0, $2, $3"},
        {SD_IR_FMA, {d, x, d, y}, "vfmadd213p# $0, $1, $3"},
        {SD_IR_FMS, {d, d, m, y}, "vfmsub132p# $0, $3, $2"},
        {SD_IR_FMS, {d, m, d, y}, "vfmsub132p# $0, $3, $1"},
        {SD_IR_FNMA, {d, x, m, d}, "vfnmadd231p# $0, $1, $2"},
        {SD_IR_FNMA, {d, m, x, d}, "vfnmadd231p# $0, $2, $1"},
        {SD_IR_FMA, {d, x, y, z}, "vmovups $0, $1; vfmadd213p# $0, $2, $3"},
        {SD_IR_FMA, {d, x, y, m}, "vmovups $0, $3; vfmadd231p# $0, $1, $2"},
    };
    for (int i = 0; i < 4; i++) {
        begin(isas[i / 2], i % 2 ? SURD_F64 : SURD_F32);
        for (size_t k = 0; k < SD_COUNT(cases); k++) {
            write_op(cases[k].code, 0, 3, cases[k].places);
            expect_code(fill(cases[k].pattern, cases[k].places));
        }
    }
    begin("avx2", SURD_F32);
    const sd_place swapped[4] = {d, m, x};
    write_op(SD_IR_MUL, 0, 2, swapped);
    write_op(SD_IR_LT, 0, 2, swapped);
    write_op(SD_IR_LE, 0, 2, swapped);
    write_op(SD_IR_NOT_LE, 0, 2, swapped);
    expect_code(fill("vmulps $0, $2, $1; vcmpgt_oqps $0, $2, $1; vcmpge_oqps $0, $2, $1; "
                     "vcmpnge_uqps $0, $2, $1",
                     swapped));
    begin("avx512", SURD_F64);
    write_op(SD_IR_PERMUTE_TWO, 0, 3, (sd_place[]){d, x, d, m});
    write_op(SD_IR_PERMUTE_TWO, 0, 3, (sd_place[]){d, x, y, m});
    expect_code("vpermt2pd zmm9, zmm2, zmmword ptr [rdi + 0x40]; vmovups zmm9, zmm2; "
                "vpermi2pd zmm9, zmm12, zmmword ptr [rdi + 0x40]");
}

static void transfer(sd_ir_code code, int stream, int size, int first, int count) {
    sd_ir_op op = {code, {NONE, NONE, NONE}, stream, size, first, count};
    sd_target_op(&target, &op, 3, (sd_place[]){reg(10)});
}

static void each_cursor_is_addressed(void **state) {
    (void)state;
    static const char *const addresses[STREAMS] = {
        "rsi + rcx*4", "rdx",         "r8 + rcx*4",  "r9 + rcx*4",  "r10 + rcx*4",
        "rbx + rcx*4", "rbp + rcx*4", "r12 + rcx*4", "r13 + rcx*4", "r14 + rcx*4",
        "r15 + rcx*4", "r11 + rcx*4", "r11 + rcx*4"};
    static const char *const offsets[] = {"", " + 0x40", " + 0x100", " + 0x4000"};
    static const int firsts[] = {0, 16, 64, 4096};
    for (int i = 0; i < 2 * STREAMS; i++) {
        for (size_t k = 0; k < SD_COUNT(firsts); k++) {
            char fetch[64] = "", expected[256];
            int stream = i / 2;
            begin(isas[i % 2], SURD_F32);
            transfer(SD_IR_LOAD, stream, 4, firsts[k], target.machine->vector_bytes / 4);
            if (stream > 10) sprintf(fetch, "mov r11, qword ptr [rdi + %#x]; ", 8 + 16 * stream);
            sprintf(expected, "%svmovups %cmm3, %cmmword ptr [%s%s]", fetch, "yz"[i % 2],
                    "yz"[i % 2], addresses[stream], offsets[k]);
            expect_code(expected);
        }
    }
}

static void partial_vectors_touch_only_their_elements(void **state) {
    (void)state;
    begin("avx2", SURD_F32);
    transfer(SD_IR_LOAD, 1, 4, 0, 7);
    expect_code(
        "vmovsd xmm3, qword ptr [rdx + 0x10]; vpinsrd xmm3, xmm3, dword ptr [rdx + 0x18], 2; "
        "vinsertf128 ymm3, ymm3, xmm3, 1; vinsertf128 ymm3, ymm3, xmmword ptr [rdx], 0");
    transfer(SD_IR_STORE, 1, 4, 0, 5);
    expect_code("vmovups xmmword ptr [rdx], xmm10; vextractf128 xmm3, ymm10, 1; "
                "vmovss dword ptr [rdx + 0x10], xmm3");
    transfer(SD_IR_LOAD, 1, 1, 0, 3);
    expect_code("vxorps xmm3, xmm3, xmm3; vpinsrw xmm3, xmm3, word ptr [rdx], 0; "
                "vpinsrb xmm3, xmm3, byte ptr [rdx + 2], 2");
    transfer(SD_IR_STORE, 1, 1, 0, 15);
    expect_code("vmovsd qword ptr [rdx], xmm10; vpextrd dword ptr [rdx + 8], xmm10, 2; "
                "vpextrw word ptr [rdx + 0xc], xmm10, 6; vpextrb byte ptr [rdx + 0xe], xmm10, 0xe");
    begin("avx512", SURD_F32);
    transfer(SD_IR_LOAD, 1, 4, 16, 3);
    expect_code("mov eax, 0xfff; kmovq k7, rax; vmovdqu8 zmm3 {k7} {z}, zmmword ptr [rdx + 0x40]");
    transfer(SD_IR_STORE, 1, 4, 0, 15);
    expect_code(
        "movabs rax, 0xfffffffffffffff; kmovq k7, rax; vmovdqu8 zmmword ptr [rdx] {k7}, zmm10");
    transfer(SD_IR_LOAD, 1, 4, 16, 2);
    transfer(SD_IR_STORE, 1, 2, 16, 16);
    expect_code("vmovsd xmm3, qword ptr [rdx + 0x40]; vmovups ymmword ptr [rdx + 0x20], ymm10");
}

static void splats_streams_and_constants(void **state) {
    (void)state;
    for (int i = 0; i < 2; i++) {
        const sd_place places[] = {reg(3), reg(10)};
        begin(isas[i], SURD_F32);
        for (int size = 1; size <= 8; size *= 2) transfer(SD_IR_SPLAT, 1, size, 0, 1);
        expect_code(fill("vpbroadcastb $0, byte ptr [rdx]; vpbroadcastw $0, word ptr [rdx]; "
                         "vbroadcastss $0, dword ptr [rdx]; vbroadcastsd $0, qword ptr [rdx]",
                         places));
        transfer(SD_IR_STREAM, 1, 4, 0, target.machine->vector_bytes / 4);
        expect_code(i ? "vmovntps zmmword ptr [rdx], zmm10" : "vmovntps ymmword ptr [rdx], ymm10");
    }
    /* The pool is empty, so it starts where the code does. This instruction has 9 bytes. */
    begin("avx2", SURD_F32);
    sd_ir_op constant = {SD_IR_CONSTANT, .immediate = 0x49};
    write_op(SD_IR_EQ, 0, 2, (sd_place[]){reg(0), reg(1), {SD_AT_SOURCE, 0, &constant}});
    expect_code("vcmpeq_osps ymm0, ymm1, ymmword ptr [rip + 0x40]");
}

static void loops_and_branches(void **state) {
    (void)state;
    begin("avx2", SURD_F32);
    request.stream_count = 6;
    int start = sd_assembly_new_label(&target.assembly);
    sd_target_enter(&target);
    sd_target_start_row(&target);
    sd_target_advance_column(&target, 32);
    sd_target_branch_unless_column_divides(&target, 512, start);
    sd_target_branch_if_column_below(&target, 1000, start);
    sd_target_branch_on_mask(&target, 11, true, start);
    sd_target_jump(&target, start);
    sd_target_leave(&target);
    expect_code("endbr64; mov rsi, qword ptr [rdi + 8]; mov rdx, qword ptr [rdi + 0x18]; "
                "mov r8, qword ptr [rdi + 0x28]; mov r9, qword ptr [rdi + 0x38]; "
                "mov r10, qword ptr [rdi + 0x48]; push rbx; mov rbx, qword ptr [rdi + 0x58]; "
                "xor rcx, rcx; add rcx, 0x20; test rcx, 0x1ff; jne 0; cmp rcx, 0x3e8; jl 0; "
                "vmovmskps eax, ymm11; test rax, rax; jne 0; jmp 0; pop rbx; vzeroupper; ret");
    begin("avx512", SURD_F32);
    request.stream_count = 1;
    start = sd_assembly_new_label(&target.assembly);
    sd_target_move(&target, SD_MASK_BANK, slot(128), reg(5));
    sd_target_move(&target, SD_MASK_BANK, reg(0), slot(128));
    sd_target_branch_on_mask(&target, 0, false, start);
    sd_target_advance_cursor(&target, 12, 64);
    sd_target_next_row(&target, start);
    expect_code(
        "kmovw word ptr [rdi + 0x80], k6; kmovw k1, word ptr [rdi + 0x80]; kortestw k1, k1; "
        "je 0; add qword ptr [rdi + 0xc8], 0x40; add rsi, qword ptr [rdi + 0x10]; "
        "sub qword ptr [rdi], 1; jne 0");
}

int main(int count, char **arguments) {
    if (CS_API_MAJOR < 5)
        puts("With this Capstone only AVX2 is checked; see `make jit-encodings`.");
    if (CS_API_MAJOR < 5 && count > 1 && strcmp(arguments[1], "--all") == 0) return 1;
    if (cs_open(CS_ARCH_X86, CS_MODE_64, &capstone) != CS_ERR_OK) return 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_op_in_each_register),
        cmocka_unit_test(operands_are_swapped_or_overwritten_as_need_be),
        cmocka_unit_test(each_cursor_is_addressed),
        cmocka_unit_test(partial_vectors_touch_only_their_elements),
        cmocka_unit_test(splats_streams_and_constants),
        cmocka_unit_test(loops_and_branches),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    sd_assembly_free(&target.assembly);
    cs_close(&capstone);
    return failures;
}
