# Turns the GPU benchmark's CSV into the Markdown tables of docs/performance.md.
BEGIN { FS = ","; ALL = 1e9 }
/^# (cuda|no GPU|read bandwidth)/ { print substr($0, 3) "  " }
/^# read bandwidth/ { split($0, word, " "); bandwidth = word[4] }
/^#/ || $1 == "section" || $7 == "" { next }
{
    add_case($1, $7 / $6)
    if ($1 == "constant" && $4 * $5 * ($2 == "f32" ? 4 : 2) > 1e8) add_case("large", $9 / bandwidth)
    if ($1 == "constant") {
        if (!(($4 ", " $5) in known)) known[layer[++layers] = $4 ", " $5] = 1
        times[$4 ", " $5, $2, $3] = both_times()
    }
    if ($1 == "formats") formats = formats "\n| " toupper(substr($2, index($2, "*") + 1)) " | " both_times() " | " $9 " |"
    if ($1 == "host") { host_calls = host_calls " | " name[cases]; host_times = host_times " | " both_times(); hosts++ }
}

function add_case(its_section, its_speed) {
    section[++cases] = its_section; speed[cases] = its_speed
    type[cases] = $2; m[cases] = $3 + 0; shape[cases] = $4 "x" $5; by_cublas[cases] = $10 ~ /^cublas/
    name[cases] = $2 " " $3 "x" $4 "x" $5
}

function rounded(us) { return sprintf(us < 100 ? "%.1f" : "%.0f", us) }
function both_times() { return rounded($6) " / " rounded($7) }

function head(title, cells, count,    rule) {
    for (rule = "|---|"; count > 0; count--) rule = rule "--:|"
    print "\n| " title cells " |\n" rule
}

# What the row covers is counted from the cases that it finds. Sections and types are patterns; a map has no m.
function compare(work, peer, sections, types, low, high,    c, count, sum, worst, least, most, seen, shapes, vendor) {
    for (c = 1; c <= cases; c++) {
        if (section[c] !~ "^(" sections ")$" || type[c] !~ "^(" types ")$" || (low && (m[c] < low || m[c] > high)))
            continue
        if (count++ == 0) { worst = c; least = most = m[c] }
        if (speed[c] < speed[worst]) worst = c
        if (m[c] < least) least = m[c]
        if (m[c] > most) most = m[c]
        if (!(shape[c] in seen)) seen[shape[c]] = ++shapes
        sum += log(speed[c]); vendor += by_cublas[c]
    }
    if (!count) return
    if (!compared++)
        print "\n| Work on the GPU | Against | Shapes | Mean | Worst | Run by cuBLASLt |\n|---|---|--:|--:|---|--:|"
    if (low) work = work ", m = " least (most > least ? " to " most : "")
    printf "| %s | %s | %d | %.2f | %.2f (%s) | %d of %d |\n",
        work, peer, shapes, exp(sum / count), speed[worst], name[worst], vendor, count
}

# The same, naming the types of weights that it finds.
function compare_quantised(type_of_x, its_section, low, high,    c, part, names, seen, flag) {
    for (c = 1; c <= cases; c++) {
        split(type[c], part, "*")
        if (section[c] == its_section && part[1] == type_of_x && m[c] >= low && m[c] <= high && !seen[part[2]]++)
            names = names (names ? ", " : "") toupper(part[2])
    }
    flag = its_section == "quantised" ? "" : ", `OPS_FAST_MATH`"
    compare(type_of_x " on " names flag, "cuBLASLt in bf16", its_section, type_of_x "[*].*", low, high)
}

function print_speeds(    types, t, part, plain, bf16) {
    plain = "constant|other"; bf16 = "cuBLASLt in bf16"
    split("bf16 f16 f32", types, " ")
    for (t = 1; t <= 3; t++) {
        compare(types[t], "cuBLASLt", plain, types[t], 1, 16)
        compare(types[t], "cuBLASLt", plain, types[t], 17, ALL)
    }
    compare("bf16, f16 and f32 without `OPS_CONSTANT`", "cuBLASLt", "variable", ".*", 1, ALL)
    compare("bf16 and f32, W as [K, N]", "cuBLASLt", "k-major", ".*", 1, ALL)
    compare("Weights over 100 MB", "the read bandwidth", "large", ".*", 1, 1)
    compare("f32 on bf16 weights", bf16, "mixed", ".*", 1, ALL)
    split("bf16 f32", part, " ")
    for (t = 1; t <= 2; t++) {
        compare_quantised(part[t], "quantised", 1, 4)
        compare_quantised(part[t], "quantised", 5, ALL)
        compare_quantised(part[t], "quantised-fast-math", 1, 4)
        compare_quantised(part[t], "quantised-fast-math", 5, ALL)
    }
    compare("f32, packed, `OPS_REPRODUCIBLE`", "cuBLASLt", "reproducible", ".*", 1, 16)
    compare("f32, packed, `OPS_REPRODUCIBLE`", "cuBLASLt", "reproducible", ".*", 17, ALL)
    compare("bf16, f16 and f32, `OPS_VENDOR_NEVER`", "cuBLASLt", "no-vendor", ".*", 1, ALL)
    compare("bf16 and f32 with gelu and a residual", "libops without them", "fused-vs-plain", ".*", 1, ALL)
    compare("bf16 with gelu and a residual", "libops in two calls", "fused-vs-two-calls", ".*", 1, ALL)
    compare("`ops_batch_k_*` and `silu(x0) * x1 + x2`", "a device copy", "scale.*|minus_scale|gated", ".*")
    compare("Three maps of eight operations", "a device copy", "eight-.*", ".*")
}

function print_times(    column, columns, c, l, part, cells) {
    columns = split("bf16 1,bf16 4,bf16 16,bf16 512,f32 1,f32 4,f32 16,f32 512", column, ",")
    for (c = 1; c <= columns; c++) { split(column[c], part, " "); cells = cells " | " part[1] ", m = " part[2] }
    head("n, k: us in libops / cuBLASLt", cells, columns)
    for (l = 1; l <= layers; l++) {
        cells = ""
        for (c = 1; c <= columns; c++) { split(column[c], part, " "); cells = cells " | " times[layer[l], part[1], part[2]] }
        print "| " layer[l] cells " |"
    }
}

END {
    print_speeds()
    if (layers) print_times()
    if (formats) print "\n| Weights of 1x14336x4096, `OPS_FAST_MATH` | us in libops / cuBLASLt in bf16 | GB/s |\n|---|--:|--:|" formats
    if (hosts) { head("Host time of a call, no graph", host_calls, hosts); print "| us in libops / cuBLASLt" host_times " |" }
}
