/* UNFINISHED */
static const struct attention_kernels {
    int none;
} attention_kernels = {0};
