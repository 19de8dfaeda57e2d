# Turns the GPU benchmark's CSV into Markdown: each target beside its figure. A speed is the peer's time over ours.
BEGIN { FS = ","; ALL = 1e9 }
/^# (cuda|no GPU|read bandwidth)/ { print substr($0, 3) "  " }
/^# read bandwidth/ { split($0, word, " "); bandwidth = word[4] }
/^#/ || $1 == "section" { next }
{
    rows++
    section[rows] = $1; type[rows] = $2; m[rows] = $3; n[rows] = $4; k[rows] = $5
    value["speed", rows] = $7 / $6
    value["cost", rows] = $6 / $7
    value["us", rows] = $6
    value["bandwidth", rows] = $9 / bandwidth
    traits[rows] = $4 "x" $5 " " $10 ($4 * $5 * ($2 == "f32" ? 4 : 2) > 1e8 ? " over-100-MB" : "")
}

# Chooses the rows that the next lines report on. All but the range of m are patterns.
function choose(sections, types, low, high, trait,    r) {
    count = 0
    for (r = 1; r <= rows; r++)
        if (section[r] ~ "^(" sections ")$" && type[r] ~ "^(" types ")$" && m[r] >= low && m[r] <= high &&
            traits[r] ~ trait)
            chosen[++count] = r
}

# A speed or a share of the bandwidth must reach its target; a cost or a time must stay under it.
function line(title, measure, target, every_row,    sign, i, r, sum, worst, figure) {
    if (count == 0) return
    if (!printed++) print "\n| Work | Target | Geometric mean | Worst row | |\n|---|---|--:|---|---|"
    sign = measure == "cost" || measure == "us" ? -1 : 1
    for (i = 1; i <= count; i++) {
        r = chosen[i]
        sum += log(value[measure, r])
        if (i == 1 || sign * value[measure, r] < sign * value[measure, worst]) worst = r
    }
    figure = every_row ? value[measure, worst] : exp(sum / count)
    printf("| %s | %s | %.2f | %.2f (%s %dx%dx%d) | %s |\n", title,
        !target ? "" : (every_row ? "every row " : "mean ") (sign > 0 ? ">= " : "<= ") target,
        exp(sum / count), value[measure, worst], type[worst], m[worst], n[worst], k[worst],
        !target ? "" : sign * figure >= sign * target ? "met" : "**missed**")
}

function few_rows(types, rows_of_a, target) {
    choose("constant", types, rows_of_a, rows_of_a)
    line(types ", m = " rows_of_a, "speed", target)
}

END {
    few_rows("bf16", 1, 1.7); few_rows("bf16", 4, 1.5); few_rows("bf16", 16, 1.5)
    few_rows("f16", 1, 1.7); few_rows("f16", 4, 1.5); few_rows("f16", 16, 1.5)
    choose("variable", "bf16", 1, 1); line("bf16, m = 1, without OPS_CONSTANT", "speed", 1.3)
    choose("variable", "f16", 1, 1); line("f16, the same", "speed", 1.3)
    few_rows("f32", 1, 1.35); few_rows("f32", 4, 2); few_rows("f32", 16, 2)
    choose("constant", ".*", 1, 1, "over-100-MB"); line("weights over 100 MB, m = 1 / read bandwidth", "bandwidth", 0.9, 1)
    choose("constant", "bf16", 512, 512, "^50257x"); line("an odd n, m = 512", "speed", 2.5, 1)
    choose("constant|variable", ".*", 1, ALL); line("all types, m = 1..4096", "speed", 0.97, 1)
    choose("k-major", ".*", 1, ALL); line("weights as [K, N], m = 1..16", "speed", 0.97, 1)
    choose("other", ".*", 1, ALL); line("six other shapes, m = 1..512", "speed", 0.97, 1)
    choose("mixed", ".*", 1, ALL); line("f32 on bf16 weights / cuBLASLt all in bf16, m = 1..16", "speed")
    choose("fused-vs-plain", ".*", 1, ALL); line("time with gelu and a residual / without, m <= 16", "cost", 1.15, 1)
    choose("fused-vs-two-calls", ".*", 1, ALL); line("the same / a product and a map, m >= 64", "cost")
    choose("scale.*|minus_scale", ".*", 1, ALL); line("batch_k_* / a device copy", "speed", 0.9, 1)
    choose("gated", ".*", 1, ALL); line("silu(x0) * x1 + x2 / a device copy", "speed", 0.9, 1)
    choose("eight-.*", "f32", 1, ALL); line("eight operations in f32 / a device copy", "speed", 0.75, 1)
    choose("eight-.*", "bf16", 1, ALL); line("the same in bf16", "speed", 0.75, 1)
    choose("host", ".*", 1, ALL, "resident"); line("host time on resident kernels, us", "us", 4.5, 1)
    choose("host", ".*", 1, ALL, "narrow"); line("the same on tiled kernels", "us", 4.5, 1)
    choose("no-vendor", "f32", 1, ALL); line("OPS_VENDOR_NEVER, f32", "speed", 0.5, 1)
    choose("no-vendor", "bf16", 1, ALL); line("OPS_VENDOR_NEVER, bf16", "speed", 0.333, 1)
    choose("quantised", "bf16.(i8|q8_0)", 1, 4, "^14336x"); line("I8 and Q8_0 / bf16 weights, m = 1 and 4", "speed", 1.6, 1)
    choose("quantised", "bf16.q4_0", 1, 4, "^14336x"); line("Q4_0, the same", "speed", 2.4, 1)
    choose("quantised", "f32.*", 1, 4, "^14336x"); line("all three with f32 activations, the same", "speed")
    choose("quantised-fast-math", ".*", 1, ALL, "^14336x"); line("all three, OPS_FAST_MATH, m = 512", "speed", 0.6, 1)
    choose("quantised-fast-math", ".*", 1, ALL); line("the same on all ten shapes", "speed")
    choose("reproducible", ".*", 1, 16); line("time of OPS_REPRODUCIBLE / cuBLASLt, m <= 16", "cost", 1.15, 1)
    choose("reproducible", ".*", 17, ALL); line("the same, m > 16", "cost", 2, 1)
}
