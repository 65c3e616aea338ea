// SPDX-License-Identifier: GPL-2.0-only
/* The kernel log. */

#include <time.h>

char shim_log[SZ_4K];
unsigned int shim_warnings;

static DEFINE_MUTEX(log_mutex);
static size_t log_length;

bool cc_platform_has(int attr)
{
	return false;
}

static void log_message(bool warning, const char *fmt, va_list args)
{
	guard(mutex)(&log_mutex);

	if (log_length > sizeof(shim_log) / 2)
		log_length = 0;
	log_length += vsnprintf(shim_log + log_length, sizeof(shim_log) - log_length, fmt, args);
	shim_warnings += warning;
}

void shim_printk(const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	log_message(false, fmt, args);
	va_end(args);
}

void shim_warn(const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	log_message(true, fmt, args);
	va_end(args);
}

void shim_clear_log(void)
{
	guard(mutex)(&log_mutex);

	log_length = 0;
	shim_log[0] = 0;
}

/* The benchmark has the kernel's limit of ten in five seconds. Tests see all. */
bool shim_ratelimit(struct shim_ratelimit *state)
{
	struct timespec now;

	if (!IS_ENABLED(CONFIG_SHIM_BENCH))
		return true;

	guard(spinlock_irqsave)(&state->lock);

	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	if (now.tv_sec - state->begin >= 5) {
		state->begin = now.tv_sec;
		state->printed = 0;
	}
	return state->printed++ < 10;
}
