// SPDX-License-Identifier: GPL-2.0
/*
 * The slope is Theil and Sen's: the median slope between all pairs of points.
 * Its confidence interval comes from the distribution of Kendall's tau, and
 * holds only for independent points. Run times are not independent, since a
 * busy spell slows many in a row. So the points are the medians of a few long
 * blocks, which are nearly independent, and which also shed the outliers.
 */

#include <err.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include "trend.h"

/* Enough points for a narrow interval, and few enough for long blocks. */
#define MAX_BLOCKS	25
/* 99% of a normal distribution lies within this many standard deviations. */
#define Z_99		2.576

static int compare(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

double *sorted(const double *values, size_t n)
{
	double *copy = malloc(n * sizeof(*copy));

	if (!copy)
		err(1, "sorting %zu samples", n);
	qsort(memcpy(copy, values, n * sizeof(*copy)), n, sizeof(*copy), compare);

	return copy;
}

double percentile(const double *values, size_t n, double percent)
{
	double rank = (n - 1) * percent / 100;
	size_t below = floor(rank), above = ceil(rank);

	return values[below] + (values[above] - values[below]) * (rank - below);
}

double median(const double *values, size_t n)
{
	double *copy = sorted(values, n);
	double middle = percentile(copy, n, 50);

	free(copy);

	return middle;
}

struct trend trend_fit(const double *x, const double *y, size_t n)
{
	size_t blocks = MIN(n, MAX_BLOCKS), pairs = 0, outside, i, j;
	double block_x[MAX_BLOCKS], block_y[MAX_BLOCKS], tau_deviation;
	double slopes[MAX_BLOCKS * (MAX_BLOCKS - 1) / 2];

	if (n < TREND_MIN_SAMPLES)
		return (struct trend) { 0, -INFINITY, INFINITY };

	for (i = 0; i < blocks; i++) {
		size_t start = i * n / blocks, size = (i + 1) * n / blocks - start;

		block_x[i] = median(x + start, size);
		block_y[i] = median(y + start, size);
		for (j = 0; j < i; j++)
			slopes[pairs++] = (block_y[i] - block_y[j]) / (block_x[i] - block_x[j]);
	}
	qsort(slopes, pairs, sizeof(*slopes), compare);

	tau_deviation = sqrt(blocks * (blocks - 1) * (2 * blocks + 5) / 18.0);
	outside = (pairs - Z_99 * tau_deviation) / 2;

	return (struct trend) { percentile(slopes, pairs, 50), slopes[outside - 1],
				slopes[pairs - outside] };
}

enum verdict trend_verdict(const struct trend *trend, double limit)
{
	/* A long run makes any slope significant, so it must also be of some size. */
	if (trend->low > 0 && trend->slope >= limit / 2)
		return VERDICT_CREEP;

	return trend->high < limit ? VERDICT_NONE : VERDICT_NOISY;
}

const char *verdict_name(enum verdict verdict)
{
	static const char * const names[] = { "none", "creep", "too noisy to tell" };

	return names[verdict];
}
