/* SPDX-License-Identifier: GPL-2.0 */
/* Does a series rise? A test that outliers and correlated noise do not fool. */
#ifndef SGX_TREND_H
#define SGX_TREND_H

#include <stddef.h>

#define TREND_MIN_SAMPLES	10

enum verdict { VERDICT_NONE, VERDICT_CREEP, VERDICT_NOISY };

/* A slope, in units of y for each unit of x, and its 99% confidence interval. */
struct trend {
	double slope;
	double low;
	double high;
};

/* @x must rise. With too few samples, the interval is infinite. */
struct trend trend_fit(const double *x, const double *y, size_t n);

/* @limit is the slope that must not go unnoticed. */
enum verdict trend_verdict(const struct trend *trend, double limit);
const char *verdict_name(enum verdict verdict);

/* A sorted copy, for the caller to free. */
double *sorted(const double *values, size_t n);
double percentile(const double *sorted_values, size_t n, double percent);
double median(const double *values, size_t n);

#endif /* SGX_TREND_H */
