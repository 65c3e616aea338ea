// SPDX-License-Identifier: GPL-2.0

#include <err.h>
#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include "samples.h"

static void *checked(void *allocation)
{
	if (!allocation)
		err(1, "storing the samples");

	return allocation;
}

void samples_add_column(struct samples *samples, const char *name)
{
	samples->names[samples->nr_columns++] = checked(strdup(name));
}

void samples_add_row(struct samples *samples, const double *row)
{
	size_t n = samples->nr_rows++;
	int i;

	for (i = 0; i < samples->nr_columns; i++) {
		/* Double the room at each power of two. */
		if (!(n & (n - 1)))
			samples->columns[i] = checked(reallocarray(samples->columns[i], 2 * n + 1,
								   sizeof(*row)));
		samples->columns[i][n] = row[i];
	}
}

static int find_column(const struct samples *samples, const char *name)
{
	int i;

	for (i = 0; i < samples->nr_columns; i++)
		if (!strcmp(samples->names[i], name))
			return i;

	return -1;
}

const double *samples_column(const struct samples *samples, const char *name)
{
	int i = find_column(samples, name);

	return i < 0 ? NULL : samples->columns[i];
}

void samples_free(struct samples *samples)
{
	while (samples->nr_columns--) {
		free(samples->names[samples->nr_columns]);
		free(samples->columns[samples->nr_columns]);
	}
	memset(samples, 0, sizeof(*samples));
}

int samples_write_last(const struct samples *samples, FILE *file)
{
	int i, last = samples->nr_columns - 1;

	for (i = 0; i <= last && samples->nr_rows == 1; i++)
		fprintf(file, "%s%c", samples->names[i], i < last ? '\t' : '\n');
	for (i = 0; i <= last; i++)
		fprintf(file, "%.0f%c", samples->columns[i][samples->nr_rows - 1],
			i < last ? '\t' : '\n');

	return fflush(file);
}

static bool reject(struct samples *samples, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(samples->error, sizeof(samples->error), format, args);
	va_end(args);

	return false;
}

/* Cut off the next field, without the spaces and quotes around it. */
static char *next_field(char **line)
{
	char *field = strsep(line, "\t");
	size_t size;

	field += strspn(field, " \"");
	for (size = strlen(field); size && strchr(" \"", field[size - 1]);)
		field[--size] = '\0';

	return field;
}

static bool read_header(struct samples *samples, char *line)
{
	char *name;

	while (line) {
		name = next_field(&line);
		if (!*name || find_column(samples, name) >= 0)
			return reject(samples, "column %d needs a name of its own, not '%.40s'",
				      samples->nr_columns + 1, name);
		if (samples->nr_columns == MAX_COLUMNS)
			return reject(samples, "more than %d columns", MAX_COLUMNS);
		samples_add_column(samples, name);
	}

	if (find_column(samples, COLUMN_CYCLE) < 0 || find_column(samples, COLUMN_TOTAL) < 0)
		return reject(samples, "expected a tab-separated header with '%s' and '%s'",
			      COLUMN_CYCLE, COLUMN_TOTAL);

	return true;
}

static bool read_row(struct samples *samples, char *line)
{
	int i, cycle = find_column(samples, COLUMN_CYCLE);
	double row[MAX_COLUMNS];
	char *field, *end;

	for (i = 0; i < samples->nr_columns && line; i++) {
		field = next_field(&line);
		row[i] = strtod(field, &end);
		/* Fractions are refused too: "1.234" may be a thousand and more. */
		if (end == field || *end || !(row[i] >= 0 && row[i] < 0x1p64) ||
		    row[i] != floor(row[i]))
			return reject(samples, "%s is '%.40s', not a whole number from 0 up",
				      samples->names[i], field);
	}
	if (line || i < samples->nr_columns)
		return reject(samples, "expected %d tab-separated values", samples->nr_columns);
	if (samples->nr_rows && row[cycle] <= samples->columns[cycle][samples->nr_rows - 1])
		return reject(samples, "cycle %.0f is out of order", row[cycle]);

	samples_add_row(samples, row);

	return true;
}

static bool read_line(struct samples *samples, char *line, size_t size)
{
	if (strlen(line) != size)
		return reject(samples, "this is not ASCII or UTF-8 text");

	/* The byte order mark and the line ends that other systems add. */
	if (!strncmp(line, "\xef\xbb\xbf", 3))
		line += 3;
	for (size = strlen(line); size && strchr("\r\n\t ", line[size - 1]);)
		line[--size] = '\0';

	if (!*line || *line == '#')
		return true;

	return samples->nr_columns ? read_row(samples, line) : read_header(samples, line);
}

size_t samples_read(struct samples *samples, FILE *file)
{
	size_t number = 0, room = 0;
	char *line = NULL;
	bool ok = true;
	ssize_t size;

	while (ok) {
		number++;
		size = getline(&line, &room, file);
		if (size < 0)
			break;
		ok = read_line(samples, line, size);
	}

	if (ferror(file))
		ok = reject(samples, "%s", strerror(errno));
	else if (ok && !samples->nr_rows)
		ok = reject(samples, "the file ends before its first sample");
	free(line);

	return ok ? 0 : number;
}
