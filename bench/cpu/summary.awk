# Turns the CPU benchmark's CSV into Markdown: the times, then how they stand against the peers and the floor.
BEGIN { FS = "," }
/^#/ { print substr($0, 3) "  "; next }
{
    if (!($1 in known)) { known[$1] = 1; row[++rows] = $1 }
    if (!($2 in counted)) { counted[$2] = 1; count[++counts] = $2 }
    time[$1, $2, $3] = $4 + 0
    if (($1, $2, "read f32") in time && ($1, $2, "peak f32") in time)
        time[$1, $2, "floor"] = max(time[$1, $2, "read f32"], time[$1, $2, "peak f32"])
}

function max(a, b) { return a > b ? a : b }

function table(threads, names,    column, columns, r, c, line, any, rule) {
    columns = split(names, column, ",")
    line = "| us, " threads (threads == 1 ? " thread" : " threads"); rule = "|---"
    for (c = 1; c <= columns; c++) { line = line " | " column[c]; rule = rule "|--:" }
    rule = "\n" line " |\n" rule "|\n"
    for (r = 1; r <= rows; r++) {
        line = "| " row[r]; any = 0
        for (c = 1; c <= columns; c++) {
            line = line " | "
            if ((row[r], threads, column[c]) in time) { line = line time[row[r], threads, column[c]]; any = 1 }
        }
        if (any) { print rule line " |"; rule = "" }
    }
}

# The first's time over the second's, on the rows whose m is in a range. The kind is "tiny" or a pattern.
function ratio(kind, low, high, first, first_threads, second, second_threads,    r, m, tiny, x, n, sum, worst) {
    for (r = 1; r <= rows; r++) {
        m = row[r] + 0
        tiny = row[r] == "1x64x64" || row[r] == "16x16x16"
        if (tiny != (kind == "tiny") || (!tiny && row[r] !~ kind) || m < low || m > high) continue
        if (!((row[r], first_threads, first) in time && (row[r], second_threads, second) in time)) continue
        x = time[row[r], first_threads, first] / time[row[r], second_threads, second]
        sum += log(x)
        if (n++ == 0 || x < worst) { worst = x; where = row[r] }
    }
    return n ? sprintf("%.2f (%.2f, %s)", exp(sum / n), worst, where) : ""
}

function compare(title, kind, low, high, peer, ours,    t, cell, line, any) {
    for (t = 1; t <= counts; t++) {
        cell = ratio(kind, low, high, peer, count[t], ours, count[t])
        line = line " | " cell; any = any cell
    }
    if (any != "") print "| " title line " |"
}

END {
    for (t = 1; t <= counts; t++) {
        table(count[t], "floor,libops NK,openblas NK,onednn NK,libops packed,onednn packed,libops bf16 packed,onednn bf16 packed")
        table(count[t], "libops KN,openblas KN,onednn KN,libops f64,openblas f64,libops avx2,openblas avx2")
        table(count[t], "libops q8_0 fast packed,libops q4_0 fast packed,libops i8 fast packed,libops reproducible packed")
        table(count[t], "libops map,memcpy")
    }
    line = "\n| speed of libops: geometric mean (worst row)"; rule = "|---"
    for (t = 1; t <= counts; t++) { line = line " | " count[t] (count[t] == 1 ? " thread" : " threads"); rule = rule "|---" }
    print line " |\n" rule "|"
    ALL = 1e9
    compare("f32 [N, K] / OpenBLAS", "", 1, ALL, "openblas NK", "libops NK")
    compare("the same, m = 4..16", "", 4, 16, "openblas NK", "libops NK")
    compare("f32 [N, K] / oneDNN", "", 1, ALL, "onednn NK", "libops NK")
    compare("f32 [K, N] / OpenBLAS", "", 1, ALL, "openblas KN", "libops KN")
    compare("f32 [K, N] / oneDNN", "", 1, ALL, "onednn KN", "libops KN")
    compare("f32 packed / oneDNN packed", "", 1, ALL, "onednn packed", "libops packed")
    compare("f32 packed / floor, cold, m <= 4", "cold", 1, 4, "floor", "libops packed")
    compare("f32 packed / floor, m >= 128", "", 128, ALL, "floor", "libops packed")
    compare("bf16 packed / oneDNN packed", "", 1, ALL, "onednn bf16 packed", "libops bf16 packed")
    compare("the same with OPS_ISA=amx", "", 1, ALL, "onednn bf16 packed", "libops bf16 packed amx")
    compare("f16 weights, m = 1 / reading them", "cold", 1, 1, "read 16-bit", "libops f16 weights")
    compare("bf16 weights, m = 1 / reading them", "cold", 1, 1, "read 16-bit", "libops bf16 weights")
    compare("f16 weights, packed, m = 1 / reading them", "cold", 1, 1, "read 16-bit", "libops f16 weights packed")
    compare("bf16 weights, packed, m = 1 / reading them", "cold", 1, 1, "read 16-bit", "libops bf16 weights packed")
    compare("f64 / OpenBLAS", "", 1, ALL, "openblas f64", "libops f64")
    compare("AVX2 / OpenBLAS for Haswell", "", 1, ALL, "openblas avx2", "libops avx2")
    compare("tiny calls / OpenBLAS", "tiny", 1, ALL, "openblas NK", "libops NK")
    compare("with gelu and a residual / without", "", 1, ALL, "libops NK", "libops gelu NK")
    compare("the same, packed", "", 1, ALL, "libops packed", "libops gelu packed")
    compare("element-wise calls / memcpy", "", 0, 0, "memcpy", "libops map")
    compare("OPS_REPRODUCIBLE, packed / default", "", 1, ALL, "libops packed", "libops reproducible packed")
    split("q8_0 q4_0 i8", type, " ")
    for (q = 1; q <= 3; q++) {
        ours = "libops " type[q]
        compare(type[q] ", 1x4096x4096, fast, packed / reading it", "^1x4096x", 1, 1, "read " type[q], ours " fast packed")
        compare("the same, as given / packed", "^1x4096x", 1, 1, ours " fast packed", ours " fast")
        compare("the same, exact, packed / bf16 weights", "^1x4096x", 1, 1, "libops bf16 weights packed", ours " packed")
        compare("the same, exact, as given / bf16 weights", "^1x4096x", 1, 1, "libops bf16 weights", ours)
        compare(type[q] ", m >= 16, fast, packed / f32 packed", "", 16, ALL, "libops packed", ours " fast packed")
    }
    for (t = 2; t <= counts; t++)
        printf "\n%d threads against %d at m >= 128: %s as given, %s packed.\n", count[t], count[1],
            ratio("", 128, ALL, "libops NK", count[1], "libops NK", count[t]),
            ratio("", 128, ALL, "libops packed", count[1], "libops packed", count[t])
}
