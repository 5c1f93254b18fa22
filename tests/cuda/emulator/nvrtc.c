/* The stand-in for NVRTC. It has the host's C++ compiler build the source, between prelude.cuh and
 * a list of its kernels. */
#define _GNU_SOURCE
#include "driver.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static const char prelude[] = {
#include "prelude.inc"
    0};

/* What CUDA 13 supports. */
static const int architectures[] = {75, 80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121};
enum { ARCHITECTURE_COUNT = sizeof architectures / sizeof *architectures };

/* Without optimisation it compiles fastest, and every access in the source is made. */
static const char *const command[] = {
    EMU_COMPILER,
    "-std=c++17",
    "-O0",
    "-w",
    "-pipe",
    "-fPIC",
    "-shared",
    "-nostdlib",
    "-s",
    "-fvisibility=hidden",
    "-fno-exceptions",
    "-fno-asynchronous-unwind-tables",
    "-fno-strict-aliasing",
    "-ffp-contract=off",
    "-fmax-errors=5",
    "-Wl,-z,noseparate-code",
    "-fsanitize=thread,signed-integer-overflow,integer-divide-by-zero,shift-exponent",
    "-fsanitize=float-cast-overflow,bounds-strict",
    "--param=tsan-instrument-func-entry-exit=0",
    "-x",
    "c++",
    "-o"};
enum { COMMAND_WORDS = sizeof command / sizeof *command };

struct _nvrtcProgram { /* NOLINT: the tag is NVIDIA's */
    char *source, *log, *image;
    bool is_virtual; /* so there is only PTX */
};

static char *copy(const char *text) {
    size_t bytes = strlen(text) + 1;
    return memcpy(emu_zeros(bytes), text, bytes);
}

/* Also removes the file. */
static char *take_file(const char *path, size_t *size) {
    FILE *file = fopen(path, "rbe");
    emu_require(file && fseek(file, 0, SEEK_END) == 0, path);
    *size = (size_t)ftell(file);
    char *bytes = emu_zeros(*size + 1);
    rewind(file);
    emu_require(fread(bytes, 1, *size, file) == *size && fclose(file) == 0, path);
    unlink(path);
    return bytes;
}

/* Each is `__global__ void [__launch_bounds__(threads)] name(`. */
static void list_kernels(FILE *file, const char *source) {
    fputs("\nextern \"C\" __attribute__((visibility(\"default\"))) const emu_kernel emu_kernels[] "
          "= {",
          file);
    for (const char *at = source; (at = strstr(at, "__global__ ")) != NULL; at++) {
        char line[256] = "", threads[16] = "~0u", name[128];
        memcpy(line, at, strnlen(at, sizeof line - 1));
        if (sscanf(line, "__global__ void __launch_bounds__(%15[0-9]%*[^a-zA-Z]%127[^(]", threads,
                   name) == 2 ||
            sscanf(line, "__global__ void %127[^(]", name) == 1)
            fprintf(file, "EMU_KERNEL(%s, %s)\n", name, threads);
    }
    fputs("{}};\n", file);
}

static bool run_compiler(const char *input, const char *output, const char *log) {
    const char *words[COMMAND_WORDS + 3] = {[COMMAND_WORDS] = output, input};
    memcpy(words, command, sizeof command);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log, O_WRONLY | O_CREAT, 0600);
    pid_t child;
    int status = posix_spawn(&child, words[0], &actions, NULL, (char **)words, environ);
    posix_spawn_file_actions_destroy(&actions);
    emu_require(status == 0, EMU_COMPILER);
    while (waitpid(child, &status, 0) < 0) emu_require(errno == EINTR, "waitpid");
    return status == 0;
}

static char *encode(const char *target, int built_for, const unsigned char *bytes, size_t size) {
    char *image = emu_zeros(128 + 2 * size);
    char *hex =
        image + sprintf(image, EMU_IMAGE_FORMAT, target, built_for, size, emu_hash(bytes, size));
    for (size_t i = 0; i < 2 * size; i++)
        hex[i] = "0123456789abcdef"[bytes[i / 2] >> (i % 2 ? 0 : 4) & 15];
    return image;
}

static void build(sd_nvrtc_program program, int built_for) {
    char folder[PATH_MAX], input[PATH_MAX + 16], output[PATH_MAX + 16], log[PATH_MAX + 16];
    emu_temporary_name(folder, sizeof folder, 0);
    emu_require(mkdtemp(folder) != NULL, folder);
    sprintf(input, "%s/module.cu", folder);
    sprintf(output, "%s/module.so", folder);
    sprintf(log, "%s/log", folder);
    FILE *file = fopen(input, "we");
    emu_require(file != NULL, input);
    fprintf(file, "%s#line 1 \"module.cu\"\n%s", prelude, program->source);
    list_kernels(file, program->source);
    emu_require(fclose(file) == 0, input);

    size_t size;
    if (run_compiler(input, output, log)) {
        char *bytes = take_file(output, &size);
        program->image =
            encode(program->is_virtual ? "compute" : "sm", built_for, (unsigned char *)bytes, size);
        free(bytes);
    }
    program->log = take_file(log, &size);
    unlink(input);
    rmdir(folder);
}

/* Under a name that follows from the source, so that each is kept once. */
static void keep(const char *source, int option_count, const char *const *options) {
    const char *folder = getenv("SURD_EMULATOR_KEEP");
    if (!folder) return;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%016lx.cu", folder, emu_hash(source, strlen(source)));
    FILE *file = fopen(path, "wxe");
    if (!file && errno == EEXIST) return;
    emu_require(file != NULL, path);
    fputs("//", file);
    for (int i = 0; i < option_count; i++) fprintf(file, " %s", options[i]);
    fprintf(file, "\n%s", source);
    emu_require(fclose(file) == 0, path);
}

/* The value in "--name=value" or "-name=value". */
static const char *value_of(const char *option, const char *name) {
    option += strspn(option, "-");
    size_t length = strlen(name);
    return strncmp(option, name, length) == 0 && option[length] == '=' ? option + length + 1 : NULL;
}

/* The host computes as the device does only under some options. Returns what is wrong. */
static const char *read_options(sd_nvrtc_program program, int count, const char *const *options,
                                int *built_for) {
    static const char *const assumed[][2] = {
        {"ftz", "false"}, {"prec-div", "true"}, {"prec-sqrt", "true"}, {"fmad", "false"}};
    bool contracts = true;
    for (int i = 0; i < count; i++) {
        const char *target = value_of(options[i], "gpu-architecture");
        if (!target) target = value_of(options[i], "arch");
        if (target && strchr(target, '_')) {
            program->is_virtual = strncmp(target, "sm_", 3) != 0;
            *built_for = (int)strtol(strchr(target, '_') + 1, NULL, 10);
        }
        for (size_t k = 0; k < sizeof assumed / sizeof *assumed; k++) {
            const char *value = value_of(options[i], assumed[k][0]);
            if (value && strcmp(value, assumed[k][1]) != 0) return options[i];
        }
        if (strstr(options[i], "fast_math")) return options[i];
        if (value_of(options[i], "fmad")) contracts = false;
    }
    for (int k = 0; k < ARCHITECTURE_COUNT; k++)
        if (*built_for == architectures[k]) return contracts ? "--fmad=false is missing" : NULL;
    return "invalid value for --gpu-architecture";
}

/* Unlike ENTER it lets go of the lock, so that threads compile side by side. */
static int count_call(function_id function, sd_nvrtc_program program) {
    __attribute__((cleanup(emu_leave))) int result = emu_enter(function, NEEDS_NOTHING);
    return result ? result : program ? NVRTC_SUCCESS : NVRTC_ERROR_INVALID_PROGRAM;
}

int nvrtcVersion(int *major, int *minor) {
    ENTER(nvrtcVersion, NEEDS_NOTHING);
    unsigned long hash = emu_hash(prelude, sizeof prelude);
    for (int i = 0; i < COMMAND_WORDS; i++) hash += emu_hash(command[i], strlen(command[i]));
    *major = 13;
    *minor = (int)emu_setting("SURD_EMULATOR_NVRTC", 1001 + (long)(hash % 100000));
    return NVRTC_SUCCESS;
}

const char *nvrtcGetErrorString(int result) {
#define NAME(name, value)                                                                          \
    if (result == (value)) return #name;
    EMU_NVRTC_RESULTS(NAME)
    return "NVRTC_ERROR unknown";
}

int nvrtcGetNumSupportedArchs(int *count) {
    ENTER(nvrtcGetNumSupportedArchs, NEEDS_NOTHING);
    *count = ARCHITECTURE_COUNT;
    return NVRTC_SUCCESS;
}

int nvrtcGetSupportedArchs(int *supported) {
    ENTER(nvrtcGetSupportedArchs, NEEDS_NOTHING);
    memcpy(supported, architectures, sizeof architectures);
    return NVRTC_SUCCESS;
}

int nvrtcCreateProgram(sd_nvrtc_program *program, const char *source, const char *name,
                       int header_count, const char *const *headers,
                       const char *const *header_names) {
    (void)name, (void)headers, (void)header_names;
    ENTER(nvrtcCreateProgram, NEEDS_NOTHING);
    if (!source || header_count != 0)
        return emu_fault(NVRTC_ERROR_INVALID_INPUT, "a program needs a source, and no headers");
    *program = emu_zeros(sizeof **program);
    (*program)->source = copy(source);
    emu_counts[PROGRAMS]++;
    return NVRTC_SUCCESS;
}

int nvrtcDestroyProgram(sd_nvrtc_program *program) {
    ENTER(nvrtcDestroyProgram, NEEDS_NOTHING);
    if (!*program) return NVRTC_ERROR_INVALID_PROGRAM;
    free((*program)->source);
    free((*program)->log);
    free((*program)->image);
    free(*program);
    *program = NULL;
    emu_counts[PROGRAMS]--;
    return NVRTC_SUCCESS;
}

int nvrtcCompileProgram(sd_nvrtc_program program, int option_count, const char *const *options) {
    TRY(count_call(ID_nvrtcCompileProgram, program));
    if (program->log) return NVRTC_ERROR_INVALID_PROGRAM;
    int built_for = architectures[0];
    program->is_virtual = true;
    const char *wrong = read_options(program, option_count, options, &built_for);
    if (wrong) {
        program->log = copy(wrong);
        return NVRTC_ERROR_INVALID_OPTION;
    }
    keep(program->source, option_count, options);
    build(program, built_for);
    return program->image ? NVRTC_SUCCESS : NVRTC_ERROR_COMPILATION;
}

int nvrtcGetProgramLogSize(sd_nvrtc_program program, size_t *bytes) {
    TRY(count_call(ID_nvrtcGetProgramLogSize, program));
    *bytes = (program->log ? strlen(program->log) : 0) + 1;
    return NVRTC_SUCCESS;
}

int nvrtcGetProgramLog(sd_nvrtc_program program, char *log) {
    TRY(count_call(ID_nvrtcGetProgramLog, program));
    sprintf(log, "%s", program->log ? program->log : "");
    return NVRTC_SUCCESS;
}

static size_t image_bytes(sd_nvrtc_program program, bool machine_code) {
    return !program->image || (machine_code && program->is_virtual) ? 0
                                                                    : strlen(program->image) + 1;
}

int nvrtcGetCUBINSize(sd_nvrtc_program program, size_t *bytes) {
    TRY(count_call(ID_nvrtcGetCUBINSize, program));
    *bytes = image_bytes(program, true);
    return NVRTC_SUCCESS;
}

int nvrtcGetCUBIN(sd_nvrtc_program program, char *cubin) {
    TRY(count_call(ID_nvrtcGetCUBIN, program));
    if (program->image) memcpy(cubin, program->image, image_bytes(program, true));
    return NVRTC_SUCCESS;
}

int nvrtcGetPTXSize(sd_nvrtc_program program, size_t *bytes) {
    TRY(count_call(ID_nvrtcGetPTXSize, program));
    *bytes = image_bytes(program, false);
    return NVRTC_SUCCESS;
}

int nvrtcGetPTX(sd_nvrtc_program program, char *ptx) {
    TRY(count_call(ID_nvrtcGetPTX, program));
    if (program->image) memcpy(ptx, program->image, image_bytes(program, false));
    return NVRTC_SUCCESS;
}
