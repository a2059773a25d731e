#pragma once

// Highway compiles each source file of this folder once for each instruction set, and picks one at run time. This
// leaves it the baseline, AVX2 and AVX-512 on x86, and NEON on Arm. Vectors of unknown length cannot be held in arrays.

#ifndef TENSORLOOM_FURTHER_TARGETS
#define TENSORLOOM_FURTHER_TARGETS 0
#endif

#define HWY_DISABLED_TARGETS                                                                                           \
    ((HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2 | HWY_ALL_SVE | HWY_RVV) &       \
     ~(TENSORLOOM_FURTHER_TARGETS))
