/* UNFINISHED */
static const struct rows_kernels {
    int none;
} rows_kernels = {0};
