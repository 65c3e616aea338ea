/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _HARNESS_H
#define _HARNESS_H

/* tools/include has its own. */
#undef is_signed_type
#include "../selftests/kselftest_harness.h"

/* Sanitizers are slow, and so are long runs of the model. */
#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT	1500

#endif /* _HARNESS_H */
