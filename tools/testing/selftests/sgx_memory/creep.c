// SPDX-License-Identifier: GPL-2.0
/*
 * Does SGX get slower, or lose EPC, as enclaves come and go? The workload is
 * the one with which Dave Hansen looked for such creep.
 * See Documentation/arch/x86/sgx-creep.rst.
 */

#include <err.h>
#include <errno.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include "enclave.h"
#include "samples.h"
#include "trend.h"
#include "../kselftest.h"

#define NR_PHASES	4
#define NR_BINS		16
#define BAR_WIDTH	50
#define PROGRESS_NS	5000000000UL

static const char usage[] =
	"usage: creep [-m build|grow] [-s MiB] [-c cycles] [-H hours] [-o file] [-l %] [-n]\n"
	"       creep -j file [-l %] [-n]\n"
	"  -m  build a new enclave in each cycle (default), or grow and trim one\n"
	"  -s  the size of the buffer (64)\n"
	"  -c  stop after this many cycles (500, or no limit with -H)\n"
	"  -H  stop after this many hours\n"
	"  -o  save the samples as they come, tab-separated\n"
	"  -j  judge saved samples, and run nothing\n"
	"  -l  the slowdown over the whole run that must not go unnoticed (2)\n"
	"  -n  let only counts fail the run, not times\n";

static struct {
	bool grow;
	bool counts_only;
	size_t size;
	double cycles;
	double hours;
	double limit;
	const char *save;
	const char *judge;
} options = { .size = 64 * MIB, .limit = 2 };

/* The kernel's counters. The first two are levels; the rest are taken per cycle. */
#define NR_LEVELS	2
static const char * const counters[] = {
	"free_pages", "va_pages", "faults", "eaug", "ewb", "eldu", "etrack", "ipi_rounds", "zaps",
};

static const char * const phases[2][NR_PHASES] = {
	{ "build_ns", "write1_ns", "write2_ns", "teardown_ns" },
	{ "grow_ns", "write1_ns", "write2_ns", "trim_ns" },
};

static int interrupted;

static void interrupt(int signal)
{
	__atomic_store_n(&interrupted, 1, __ATOMIC_RELAXED);
}

static void set_up(struct enclave *encl)
{
	if (enclave_build(encl, options.size, options.grow ? 0 : ENCLAVE_STATIC_HEAP))
		ksft_exit_fail_perror("cannot build an enclave");
}

/*
 * The reclaimer can keep an enclave for a moment after it is closed. Its version
 * arrays go last, so wait for their number to fall back, for up to 5 seconds.
 */
static void wait_for_release(long va_pages)
{
	int polls = 5000;

	while (!options.grow && sgx_stat("va_pages") > va_pages && polls--)
		usleep(1000);
}

static void run_phase(struct enclave *encl, int phase)
{
	size_t pages = PAGES(options.size);
	long result = 0;

	if (phase == 1 || phase == 2)
		result = enclave_do(encl, 0, JOB_FILL, encl->heap, pages, phase);
	else if (options.grow)
		result = (phase ? enclave_trim : enclave_grow)(encl, 0, encl->heap, pages);
	else
		(phase ? enclave_destroy : set_up)(encl);

	if (result)
		ksft_exit_fail_msg("the phase %s failed with %ld\n", phases[options.grow][phase],
				   result);
}

static void run_cycle(struct enclave *encl, struct samples *samples, int nr_counters)
{
	double row[MAX_COLUMNS] = { samples->nr_rows + 1 };
	double *total = row + 1, *times = row + 2, *counts = times + NR_PHASES;
	long va_pages = sgx_stat("va_pages");
	unsigned long start;
	int i;

	for (i = NR_LEVELS; i < nr_counters; i++)
		counts[i] = -sgx_stat(counters[i]);

	for (i = 0; i < NR_PHASES; i++) {
		start = now_ns();
		run_phase(encl, i);
		times[i] = now_ns() - start;
		*total += times[i];
	}

	wait_for_release(va_pages);
	for (i = 0; i < nr_counters; i++)
		counts[i] += sgx_stat(counters[i]);
	samples_add_row(samples, row);
}

static void collect(struct samples *samples)
{
	int i, nr_counters = sgx_stat(counters[0]) < 0 ? 0 : ARRAY_SIZE(counters);
	unsigned long start = now_ns(), shown = start;
	struct enclave encl;
	double progress = 0;
	FILE *file = NULL;
	long va_pages = sgx_stat("va_pages"), free_pages;

	if (!(options.grow ? have_sgx2() : have_sgx()))
		ksft_exit_skip("needs /dev/sgx_enclave%s\n", options.grow ? " and SGX2" : "");
	if (options.save) {
		file = fopen(options.save, "w");
		if (!file)
			err(KSFT_FAIL, "%s", options.save);
	}

	samples_add_column(samples, COLUMN_CYCLE);
	samples_add_column(samples, COLUMN_TOTAL);
	for (i = 0; i < NR_PHASES; i++)
		samples_add_column(samples, phases[options.grow][i]);
	for (i = 0; i < nr_counters; i++)
		samples_add_column(samples, counters[i]);

	/* The first build also signs the enclave, which no cycle should pay for. */
	set_up(&encl);
	if (!options.grow)
		enclave_destroy(&encl);
	wait_for_release(va_pages);
	free_pages = sgx_stat("free_pages");
	signal(SIGINT, interrupt);
	signal(SIGTERM, interrupt);

	while (progress < 1) {
		run_cycle(&encl, samples, nr_counters);
		if (file && samples_write_last(samples, file))
			err(KSFT_FAIL, "%s", options.save);

		progress = fmax(samples->nr_rows / options.cycles,
				(now_ns() - start) / (options.hours * 3600e9));
		if (now_ns() - shown > PROGRESS_NS) {
			shown = now_ns();
			ksft_print_msg("%3.0f%% done: cycle %zu took %.3f ms\n",
				       fmin(progress, 1) * 100, samples->nr_rows,
				       samples->columns[1][samples->nr_rows - 1] / 1e6);
		}
		if (__atomic_load_n(&interrupted, __ATOMIC_RELAXED))
			break;
	}

	if (nr_counters)
		ksft_print_msg("EPC pages lost: %ld\n", free_pages - sgx_stat("free_pages"));
	enclave_destroy(&encl);
	if (file && fclose(file))
		err(KSFT_FAIL, "%s", options.save);
}

static void load(struct samples *samples)
{
	FILE *file = fopen(options.judge, "r");
	size_t line;

	if (!file)
		err(2, "%s", options.judge);
	line = samples_read(samples, file);
	if (line)
		errx(2, "%s: line %zu: %s", options.judge, line, samples->error);
	fclose(file);
}

/* The bins span the 1st to the 99th percentile, so that outliers do not flatten them. */
static void show_histogram(const double *values, size_t n)
{
	double *order = sorted(values, n), low = percentile(order, n, 1);
	double width = fmax(percentile(order, n, 99) - low, 1) / NR_BINS;
	size_t bins[NR_BINS + 2] = { }, most = 0, i;
	char bar[BAR_WIDTH];

	for (i = 0; i < n; i++) {
		int bin = fmin(fmax(floor((order[i] - low) / width) + 1, 0), NR_BINS + 1);

		if (++bins[bin] > most)
			most = bins[bin];
	}

	memset(bar, '*', sizeof(bar));
	ksft_print_msg("%14s %7s\n", "cycle time, ms", "cycles");
	for (i = 0; i < ARRAY_SIZE(bins); i++)
		ksft_print_msg("%-2s %11.3f %7zu %.*s\n", i ? ">=" : "<",
			       (low + width * (i ? i - 1 : 0)) / 1e6, bins[i],
			       (int)((bins[i] * BAR_WIDTH + most - 1) / most), bar);
	free(order);
}

static double cycles_spanned(const struct samples *samples)
{
	const double *cycles = samples_column(samples, COLUMN_CYCLE);

	return fmax(cycles[samples->nr_rows - 1] - cycles[0], 1);
}

/* @limit is the rise over the whole run that must not go unnoticed. */
static enum verdict judge(const struct samples *samples, const double *values, double limit,
			  struct trend *trend)
{
	*trend = trend_fit(samples_column(samples, COLUMN_CYCLE), values, samples->nr_rows);

	return trend_verdict(trend, limit / cycles_spanned(samples));
}

static enum verdict judge_time(const struct samples *samples, const double *times,
			       struct trend *trend)
{
	return judge(samples, times, median(times, samples->nr_rows) * options.limit / 100, trend);
}

static void show_phases(const struct samples *samples)
{
	size_t n = samples->nr_rows;
	struct trend trend;
	const char *name;
	double *order;
	int i, size;

	ksft_print_msg("%-10s %10s %10s %10s %10s %10s  trend\n", "ms", "min", "p50", "p90", "p99",
		       "max");
	for (i = 0; i < samples->nr_columns; i++) {
		name = samples->names[i];
		size = strlen(name) - strlen("_ns");
		if (size < 1 || strcmp(name + size, "_ns"))
			continue;

		order = sorted(samples->columns[i], n);
		ksft_print_msg("%-10.*s %10.3f %10.3f %10.3f %10.3f %10.3f  %s\n", size, name,
			       order[0] / 1e6, percentile(order, n, 50) / 1e6,
			       percentile(order, n, 90) / 1e6, percentile(order, n, 99) / 1e6,
			       order[n - 1] / 1e6,
			       verdict_name(judge_time(samples, samples->columns[i], &trend)));
		free(order);
	}
}

static void report(const char *what, enum verdict verdict, const struct trend *trend,
		   const char *unit, bool counts)
{
	ksft_print_msg("%s: %s; slope %+.4g %s per cycle, 99%% interval %+.4g to %+.4g\n",
		       what, verdict_name(verdict), trend->slope, unit, trend->low, trend->high);

	if (counts && verdict == VERDICT_NOISY)
		ksft_test_result_skip("%s: %s\n", what, verdict_name(verdict));
	else if (counts)
		ksft_test_result(verdict == VERDICT_NONE, "%s: %s\n", what, verdict_name(verdict));
}

static void conclude(const struct samples *samples)
{
	const double *free_pages = samples_column(samples, "free_pages");
	const double *total = samples_column(samples, COLUMN_TOTAL);
	size_t i, n = samples->nr_rows;
	enum verdict verdict;
	struct trend trend;
	double *lost;

	show_histogram(total, n);
	show_phases(samples);
	if (n < TREND_MIN_SAMPLES)
		ksft_print_msg("a trend needs at least %d cycles\n", TREND_MIN_SAMPLES);

	ksft_set_plan(1 + !options.counts_only);
	verdict = judge_time(samples, total, &trend);
	ksft_print_msg("the time changed by %+.2f%% over %zu cycles\n",
		       100 * trend.slope * cycles_spanned(samples) / fmax(median(total, n), 1), n);
	report("time", verdict, &trend, "ns", !options.counts_only);

	if (!free_pages) {
		ksft_test_result_skip("EPC in use: needs CONFIG_X86_SGX_STATS, and root\n");
		return;
	}

	lost = calloc(n, sizeof(*lost));
	if (!lost)
		err(KSFT_FAIL, "judging the samples");
	for (i = 0; i < n; i++)
		lost[i] = free_pages[0] - free_pages[i];
	verdict = judge(samples, lost, 1, &trend);
	report("EPC in use", verdict, &trend, "pages", true);
	free(lost);
}

static double positive(int option, bool whole)
{
	char *end;
	double value = strtod(optarg, &end);

	if (*end || !(value > 0 && value <= 1e9) || (whole && value != floor(value)))
		errx(2, "-%c %s: expected a %snumber above 0, up to 1e9", option, optarg,
		     whole ? "whole " : "");

	return value;
}

static void parse_options(int argc, char **argv)
{
	bool runs = false;
	int option;

	while ((option = getopt(argc, argv, "m:s:c:H:o:j:l:nh")) != -1) {
		runs |= !!strchr("mscHo", option);

		switch (option) {
		case 'm':
			options.grow = !strcmp(optarg, "grow");
			if (!options.grow && strcmp(optarg, "build"))
				errx(2, "-m %s: expected 'build' or 'grow'", optarg);
			break;
		case 's':
			options.size = positive(option, true) * MIB;
			break;
		case 'c':
			options.cycles = positive(option, true);
			break;
		case 'H':
			options.hours = positive(option, false);
			break;
		case 'l':
			options.limit = positive(option, false);
			break;
		case 'o':
			options.save = optarg;
			break;
		case 'j':
			options.judge = optarg;
			break;
		case 'n':
			options.counts_only = true;
			break;
		default:
			fputs(usage, option == 'h' ? stdout : stderr);
			exit(option == 'h' ? 0 : 2);
		}
	}

	if (optind < argc)
		errx(2, "unexpected '%s'. To judge a file, use -j.", argv[optind]);
	if (options.judge && runs)
		errx(2, "-j runs nothing, and takes only -l and -n");
	if (!options.cycles)
		options.cycles = options.hours ? INFINITY : 500;
	if (!options.hours)
		options.hours = INFINITY;
}

int main(int argc, char **argv)
{
	struct samples samples = { };

	parse_options(argc, argv);
	if (options.judge)
		load(&samples);

	ksft_print_header();
	if (!options.judge)
		collect(&samples);
	conclude(&samples);
	samples_free(&samples);
	ksft_finished();
}
