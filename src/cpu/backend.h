#ifndef SD_CPU_BACKEND_H
#define SD_CPU_BACKEND_H

#include "plan/backend.h"

extern const sd_backend sd_cpu_backend;

#endif
