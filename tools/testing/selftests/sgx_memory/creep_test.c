// SPDX-License-Identifier: GPL-2.0
/* The creep detector's statistics and file format. These tests need no SGX. */

#include <math.h>
#include "samples.h"
#include "trend.h"
#include "../kselftest_harness.h"

#define NR_SAMPLES	500
#define NR_SERIES	2000
#define DRIFT		0.02

static double gaussian(unsigned short *seed)
{
	return sqrt(-2 * log(1 - erand48(seed))) * cos(2 * M_PI * erand48(seed));
}

struct tally {
	int verdicts[VERDICT_NOISY + 1];
	int covered;
};

FIXTURE(series) {
	struct tally tally;
};

FIXTURE_VARIANT(series) {
	double outliers;
	double correlation;
};

FIXTURE_VARIANT_ADD(series, white) { 0, 0 };
FIXTURE_VARIANT_ADD(series, outliers) { 0.02, 0 };
FIXTURE_VARIANT_ADD(series, ar1) { 0, 0.5 };
FIXTURE_VARIANT_ADD(series, ar1_and_outliers) { 0.02, 0.5 };

FIXTURE_SETUP(series)
{
}

FIXTURE_TEARDOWN(series)
{
}

/* @noise drives the AR(1) process, so correlation makes a series noisier still. */
static void judge_many(struct tally *tally, double outliers, double correlation, double noise,
		       double drift)
{
	double x[NR_SAMPLES], y[NR_SAMPLES], slope = drift / (NR_SAMPLES - 1), error;
	unsigned short seed[3] = { 1, 2, 3 };
	struct trend trend;
	int i, n;

	for (n = 0; n < NR_SERIES; n++) {
		for (error = 0, i = 0; i < NR_SAMPLES; i++) {
			error = correlation * error + noise * gaussian(seed);
			x[i] = i;
			y[i] = 1 + slope * i + error;
			if (erand48(seed) < outliers)
				y[i] *= 1.5 + 10 * erand48(seed);
		}
		trend = trend_fit(x, y, NR_SAMPLES);
		tally->verdicts[trend_verdict(&trend, DRIFT / (NR_SAMPLES - 1))]++;
		tally->covered += trend.low <= slope && slope <= trend.high;
	}
	ksft_print_msg("of %d series: %d none, %d creep, %d too noisy; %d intervals were right\n",
		       NR_SERIES, tally->verdicts[VERDICT_NONE], tally->verdicts[VERDICT_CREEP],
		       tally->verdicts[VERDICT_NOISY], tally->covered);
}

TEST_F(series, finds_drift)
{
	judge_many(&self->tally, variant->outliers, variant->correlation, 0.01, DRIFT);
	EXPECT_GE(self->tally.verdicts[VERDICT_CREEP], NR_SERIES * 95 / 100);
	EXPECT_GE(self->tally.covered, NR_SERIES * 98 / 100);
}

TEST_F(series, few_false_alarms)
{
	judge_many(&self->tally, variant->outliers, variant->correlation, 0.01, 0);
	EXPECT_LE(self->tally.verdicts[VERDICT_CREEP], NR_SERIES / 100);
	EXPECT_GE(self->tally.verdicts[VERDICT_NONE], NR_SERIES * 95 / 100);
}

TEST_F(series, faster_is_not_creep)
{
	judge_many(&self->tally, variant->outliers, variant->correlation, 0.01, -DRIFT);
	EXPECT_EQ(self->tally.verdicts[VERDICT_NONE], NR_SERIES);
}

TEST_F(series, admits_to_noise)
{
	judge_many(&self->tally, variant->outliers, variant->correlation, 0.2, 0);
	EXPECT_LE(self->tally.verdicts[VERDICT_CREEP], NR_SERIES / 100);
	EXPECT_GE(self->tally.verdicts[VERDICT_NOISY], NR_SERIES * 90 / 100);
}

TEST(exact_series_of_every_length)
{
	double x[64], flat[64], rising[64];
	struct trend trend;
	int n;

	for (n = 1; n <= 64; n++) {
		x[n - 1] = 3 * n;
		flat[n - 1] = 7;
		rising[n - 1] = 6 * n;

		trend = trend_fit(x, flat, n);
		EXPECT_EQ(trend_verdict(&trend, 1),
			  n < TREND_MIN_SAMPLES ? VERDICT_NOISY : VERDICT_NONE);
		if (n >= TREND_MIN_SAMPLES) {
			trend = trend_fit(x, rising, n);
			EXPECT_TRUE(trend.low == 2 && trend.slope == 2 && trend.high == 2);
		}
	}
}

static size_t read_text(struct samples *samples, const char *text, size_t size)
{
	FILE *file = tmpfile();
	size_t line;

	fwrite(text, 1, size, file);
	rewind(file);
	line = samples_read(samples, file);
	fclose(file);

	return line;
}

#define HEADER	"cycle\ttotal_ns\n"

TEST(malformed_files)
{
	static const struct {
		const char *text;
		size_t line;
		const char *error;
	} cases[] = {
		{ "", 1, "ends before" },
		{ HEADER, 2, "ends before" },
		{ "1\t5\n", 1, "header" },
		{ "cycle,total_ns\n1,5\n", 1, "tab-separated" },
		{ "cycle\tcycle\ttotal_ns\n", 1, "column 2" },
		{ HEADER "1\t5\n2\n", 3, "2 tab-separated" },
		{ HEADER "1\t5\t6\n", 2, "2 tab-separated" },
		{ HEADER "# note\n\n1\tfast\n", 4, "'fast'" },
		{ HEADER "1\t5 ms\n", 2, "'5 ms'" },
		{ HEADER "1\t1,234\n", 2, "'1,234'" },
		{ HEADER "1\t1.234\n", 2, "'1.234'" },
		{ HEADER "1\tnan\n", 2, "'nan'" },
		{ HEADER "1\t1e999\n", 2, "'1e999'" },
		{ HEADER "1\t-5\n", 2, "'-5'" },
		{ HEADER "\t5\n", 2, "cycle is ''" },
		{ HEADER "2\t5\n2\t5\n", 3, "out of order" },
	};
	struct samples samples = { };
	int i;

	for (i = 0; i < ARRAY_SIZE(cases); i++) {
		EXPECT_EQ(read_text(&samples, cases[i].text, strlen(cases[i].text)), cases[i].line);
		EXPECT_NE(strstr(samples.error, cases[i].error), NULL)
			TH_LOG("case %d says: %s", i, samples.error);
		samples_free(&samples);
	}
	EXPECT_EQ(read_text(&samples, "c\0y\0c\0", 6), 1);
	samples_free(&samples);
}

TEST(files_from_other_programs)
{
	static const char text[] =
		"\xef\xbb\xbf\"total_ns\"\t\"cycle\"\r\n\r\n 1.5e3 \t1\t\r\n7\t4";
	struct samples samples = { };

	ASSERT_EQ(read_text(&samples, text, strlen(text)), 0);
	ASSERT_EQ(samples.nr_rows, 2);
	EXPECT_TRUE(samples_column(&samples, COLUMN_TOTAL)[0] == 1500);
	EXPECT_TRUE(samples_column(&samples, COLUMN_CYCLE)[1] == 4);
	samples_free(&samples);
}

TEST(saved_samples_come_back)
{
	struct samples saved = { }, loaded = { };
	FILE *file = tmpfile();
	int i;

	samples_add_column(&saved, COLUMN_CYCLE);
	samples_add_column(&saved, COLUMN_TOTAL);
	for (i = 0; i < 100; i++) {
		samples_add_row(&saved, (double []) { i, 123456789012.0 * i });
		ASSERT_EQ(samples_write_last(&saved, file), 0);
	}
	rewind(file);

	ASSERT_EQ(samples_read(&loaded, file), 0);
	ASSERT_EQ(loaded.nr_rows, 100);
	for (i = 0; i < 2; i++)
		EXPECT_EQ(memcmp(saved.columns[i], loaded.columns[i], 100 * sizeof(double)), 0);
	samples_free(&saved);
	samples_free(&loaded);
	fclose(file);
}

TEST_HARNESS_MAIN
