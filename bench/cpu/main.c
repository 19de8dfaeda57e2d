/* The CPU benchmark. Prints CSV: work, threads, contender, microseconds. */
#include "config.h"

#include "bench/library.h"
#include "cpu.h"

#include <getopt.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char usage[] =
    "usage: cpu [-t THREADS]... [-r ROWS] [-c CONTENDERS] [--quick] [--baseline LIBRARY]\n"
    "  ROWS and CONTENDERS are regular expressions.\n"
    "  --quick times libops alone, in short turns.\n"
    "  --baseline races libops against another build's libops.so, and no peer.";

static struct {
    const char *rows, *contenders, *baseline;
    int threads[8], thread_counts;
    bool quick;
    const char *entry; /* ROW,COLUMN: this process is that contender, in the race of its parent */
} options = {.rows = "^", .contenders = "^"};

static int row_number;

static bool matches(const char *pattern, const char *text)
{
    regex_t compiled;
    if (regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB) != 0)
        give_up("a pattern is no regular expression");
    const bool found = regexec(&compiled, text, 0, NULL, 0) == 0;
    regfree(&compiled);
    return found;
}

static double turn_seconds(void)
{
    return options.quick ? TURN_SECONDS / 4 : TURN_SECONDS;
}

/* Each of two builds is raced in a fresh copy of this program, so that only the library differs. */
static bool restart(const struct entry *entry)
{
    char threads[16], place[32];
    snprintf(threads, sizeof threads, "%d", entry->threads);
    snprintf(place, sizeof place, "%d,%d", row_number, entry->contender->number);
    execl("/proc/self/exe", "cpu", "-t", threads, "--entry", place, options.quick ? "--quick" : NULL, NULL);
    give_up("cannot start this program again");
}

static bool restart_on_baseline(const struct entry *entry)
{
    setenv("LD_PRELOAD", options.baseline, 1);
    return restart(entry);
}

static void compete_after_restart(const char *place)
{
    const char *const wanted = getenv("LD_PRELOAD");
    if (wanted && strcmp(library_file(), wanted) != 0)
        give_up("the baseline did not take the place of libops; both must be shared libraries");
    char *comma;
    struct row row;
    const bool found = make_row(&row, (int)strtol(place, &comma, 10));
    const int number = *comma ? (int)strtol(comma + 1, NULL, 10) : -1;
    if (!found || number < 0 || number >= row.count)
        give_up(usage);
    const struct column *const column = &row.columns[number];
    const struct contender contender = {column->name, column->prepare, column->call, number};
    race_compete(&(struct entry){&contender, row.columns, options.threads[0], turn_seconds()});
}

/* Returns how many there are. Against a baseline they come in pairs. */
static int choose_contenders(const struct row *row, struct contender *contenders)
{
    int count = 0;
    for (int i = 0; i < row->count; i++) {
        const struct column *const column = &row->columns[i];
        const bool is_libops = column->prepare == libops_prepare;
        if (!matches(options.contenders, column->name) || (!is_libops && (options.quick || options.baseline)))
            continue;
        contenders[count++] =
            (struct contender){column->name, options.baseline ? restart : column->prepare, column->call, i};
        if (options.baseline) {
            const size_t size = 2 * sizeof column->name;
            char *const name = temporary(size);
            snprintf(name, size, "baseline%s", strchr(column->name, ' '));
            contenders[count++] = (struct contender){name, restart_on_baseline, NULL, i};
        }
    }
    return count;
}

/* Each holds its own cold weights, and together they may take half of the memory. */
static int most_cold_contenders(void)
{
    const int64_t memory = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    return 1 + (int)(memory / 2 / (COLD_BYTES + COLD_BYTES / 2));
}

/* False if a contender failed. */
static bool time_row(const struct row *row, int threads)
{
    struct contender *const contenders = temporary(2 * (size_t)row->count * sizeof *contenders);
    const int count = choose_contenders(row, contenders);
    const int heat = options.baseline ? 2 : row->columns->work.cold ? most_cold_contenders() : count;
    double *const medians = filled(count, 0);
    for (int first = 0; first < count; first += heat)
        race_run(&(struct race){row->columns, threads, turn_seconds(), contenders + first,
                                count - first < heat ? count - first : heat, NULL},
                 medians + first);
    bool none_failed = true;
    for (int i = 0; i < count; i++) {
        if (medians[i] > 0)
            printf("%s,%d,%s,%.4g\n", row->label, threads, contenders[i].name, medians[i] * 1e6);
        none_failed &= medians[i] >= 0;
    }
    flush_output();
    return none_failed;
}

static void describe_contenders(void *unused)
{
    (void)unused;
    ops_handle *handle;
    must(ops_handle_create(&handle, &(ops_config){.device = OPS_DEVICE_CPU}));
    printf("# libops %s, %s\n", ops_version(), ops_handle_describe(handle));
    if (options.baseline) {
        printf("# %s against %s\n", library_file(), options.baseline);
    } else if (!options.quick) {
        openblas_describe();
        onednn_describe();
    }
    flush_output();
}

static void read_options(int argc, char **argv)
{
    static const struct option names[] = {{"quick", no_argument, NULL, 'q'},
                                          {"baseline", required_argument, NULL, 'b'},
                                          {"entry", required_argument, NULL, 'e'},
                                          {0}};
    for (int option; (option = getopt_long(argc, argv, "t:r:c:", names, NULL)) != -1;) {
        const long threads = option == 't' ? strtol(optarg, NULL, 10) : 0;
        switch (option) {
        case 'r': options.rows = optarg; break;
        case 'c': options.contenders = optarg; break;
        case 'q': options.quick = true; break;
        case 'e': options.entry = optarg; break;
        case 'b':
            options.baseline = realpath(optarg, NULL);
            if (!options.baseline)
                give_up("the baseline is not there");
            break;
        default:
            if (threads < 1 || threads > MOST_THREADS || options.thread_counts == COUNT(options.threads))
                give_up(usage);
            options.threads[options.thread_counts++] = (int)threads;
        }
    }
    if (optind < argc)
        give_up(usage);
    if (options.thread_counts == 0)
        for (; options.thread_counts < 2; options.thread_counts++)
            options.threads[options.thread_counts] = options.thread_counts + 1;
}

int main(int argc, char **argv)
{
    program_name = "bench";
    read_options(argc, argv);
    if (options.entry)
        compete_after_restart(options.entry);
    if (!run_in_child(describe_contenders, NULL))
        return EXIT_FAILURE;
    bool none_failed = true;
    for (struct row row; make_row(&row, row_number); row_number++) {
        for (int t = 0; t < options.thread_counts && matches(options.rows, row.label); t++)
            none_failed &= time_row(&row, options.threads[t]);
        arrays_release();
    }
    return none_failed ? EXIT_SUCCESS : EXIT_FAILURE;
}
