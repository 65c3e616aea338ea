/* SPDX-License-Identifier: GPL-2.0 */
/* A table of numbers with named columns, in memory and as tab-separated text. */
#ifndef SGX_SAMPLES_H
#define SGX_SAMPLES_H

#include <stdio.h>

#define MAX_COLUMNS	32

/* Every table has these. The cycles rise from row to row. */
#define COLUMN_CYCLE	"cycle"
#define COLUMN_TOTAL	"total_ns"

struct samples {
	int nr_columns;
	size_t nr_rows;
	char *names[MAX_COLUMNS];
	double *columns[MAX_COLUMNS];
	char error[200];
};

void samples_add_column(struct samples *samples, const char *name);
void samples_add_row(struct samples *samples, const double *row);
/* Returns NULL if there is no such column, or no row. */
const double *samples_column(const struct samples *samples, const char *name);
void samples_free(struct samples *samples);

/* Write the last row, after the header if it is the first. Returns 0 or EOF. */
int samples_write_last(const struct samples *samples, FILE *file);
/* Returns 0, or the number of the line that @samples->error is about. */
size_t samples_read(struct samples *samples, FILE *file);

#endif /* SGX_SAMPLES_H */
