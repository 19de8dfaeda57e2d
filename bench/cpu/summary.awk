# Turns the CPU benchmark's CSV into Markdown: the times, then libops's speed against the peers and the floor.
# Several machines get columns of their own:  awk -f summary.awk machine=EPYC a.csv machine=Xeon b.csv
BEGIN { FS = ","; ALL = 1e9 }
/^#/ { print substr($0, 3) "  "; next }
{
    run = (machine == "" ? "" : machine ", ") $2 ($2 == 1 ? " thread" : " threads")
    if (!($1 in is_layer)) is_layer[layer[++layers] = $1] = 1
    if (!(run in is_run)) is_run[runs[++run_count] = run] = 1
    time[$1, run, $3] = $4 + 0
    note_faster_peer($1, run, "NK"); note_faster_peer($1, run, "KN")
    if (timed($1, run, "read f32") && timed($1, run, "peak f32"))
        time[$1, run, "floor"] = max(time[$1, run, "read f32"], time[$1, run, "peak f32"])
    if ($3 ~ / fast packed$/ && split($3, word, " ") && !(word[2] in is_type)) is_type[types[++type_count] = word[2]] = 1
    if ($3 ~ /^onednn/) has_onednn = 1
}

function max(a, b) { return a > b ? a : b }
function min(a, b) { return a < b ? a : b }
function timed(work, run, contender) { return (work, run, contender) in time }

function note_faster_peer(work, run, layout) {
    if (timed(work, run, "openblas " layout) && timed(work, run, "onednn " layout))
        time[work, run, "faster " layout] = min(time[work, run, "openblas " layout], time[work, run, "onednn " layout])
}

function print_times(run, names,    column, columns, l, c, line, any, head, rule) {
    columns = split(names, column, ",")
    head = "| us, " run; rule = "|---"
    for (c = 1; c <= columns; c++) { head = head " | " column[c]; rule = rule "|--:" }
    head = "\n" head " |\n" rule "|\n"
    for (l = 1; l <= layers; l++) {
        line = "| " layer[l]; any = 0
        for (c = 1; c <= columns; c++) {
            line = line " | "
            if (timed(layer[l], run, column[c])) { line = line time[layer[l], run, column[c]]; any = 1 }
        }
        if (any) { print head line " |"; head = "" }
    }
}

# The kind is "tiny" or a pattern. The tiny layers time the call and not the kernel, so no other kind has them.
function is_chosen(work, kind, low, high,    tiny) {
    tiny = work == "1x64x64" || work == "16x16x16"
    return (kind == "tiny" ? tiny : !tiny && work ~ kind) && work + 0 >= low && work + 0 <= high
}

# The geometric mean and the worst. It raises `covered` to the number of layers that it finds.
function speed(run, ours, peer, kind, low, high,    l, ratio, count, sum, worst, where) {
    for (l = 1; l <= layers; l++) {
        if (!is_chosen(layer[l], kind, low, high) || !timed(layer[l], run, ours) || !timed(layer[l], run, peer)) continue
        ratio = time[layer[l], run, peer] / time[layer[l], run, ours]
        sum += log(ratio)
        if (count++ == 0 || ratio < worst) { worst = ratio; where = layer[l] }
    }
    covered = max(covered, count)
    return count > 1 ? sprintf("%.2f (%.2f, %s)", exp(sum / count), worst, where) : count ? sprintf("%.2f", worst) : ""
}

function compare(work, against, ours, peer, kind, low, high,    r, cells) {
    covered = 0
    for (r = 1; r <= run_count; r++) cells = cells " | " speed(runs[r], "libops " ours, peer, kind, low, high)
    if (covered) print "| " work " | " against " | " covered cells " |"
}

function compare_f32(work, layout, kind, low, high) {
    if (has_onednn) compare(work, "the faster of OpenBLAS and oneDNN", layout, "faster " layout, kind, low, high)
    else compare(work, "OpenBLAS", layout, "openblas " layout, kind, low, high)
}

function compare_quantised(type,    work) {
    work = "f32 on " toupper(type) ", packed, "
    compare(work "1x4096x4096 cold", "libops on bf16 weights", type " packed", "libops bf16 weights packed", "^1x4096x", 1, 1)
    compare(work "`OPS_FAST_MATH`, 1x4096x4096 cold", "reading the weights", type " fast packed", "read " type, "^1x4096x", 1, 1)
    compare(work "`OPS_FAST_MATH`, m >= 16", "libops in f32, packed", type " fast packed", "libops packed", "", 16, ALL)
}

function print_speeds(    r, t, head, rule) {
    for (r = 1; r <= run_count; r++) { head = head " | " runs[r]; rule = rule "|---" }
    print "\n| Work on the CPU | Against | Layers" head " |\n|---|---|--:" rule "|"
    compare_f32("f32", "NK", "", 1, ALL)
    compare_f32("f32, m = 4 to 16", "NK", "", 4, 16)
    compare_f32("f32, tiny layers", "NK", "tiny", 1, ALL)
    compare_f32("f32, W as [K, N]", "KN", "", 1, ALL)
    compare("f32, packed", "oneDNN, packed", "packed", "onednn packed", "", 1, ALL)
    compare("f32, packed, m <= 4, cold", "the floor", "packed", "floor", "cold", 1, 4)
    compare("f32, packed, m >= 128", "the floor", "packed", "floor", "", 128, ALL)
    compare("f32, `OPS_ISA=avx2`", "OpenBLAS for Haswell", "avx2", "openblas avx2", "", 1, ALL)
    compare("f64", "OpenBLAS", "f64", "openblas f64", "", 1, ALL)
    compare("bf16, packed", "oneDNN, packed", "bf16 packed", "onednn bf16 packed", "", 1, ALL)
    compare("bf16, packed, `OPS_ISA=amx`", "oneDNN, packed", "bf16 packed amx", "onednn bf16 packed", "", 1, ALL)
    compare("f32 on bf16 weights, m = 1, cold", "reading the weights", "bf16 weights", "read 16-bit", "cold", 1, 1)
    compare("f32 on f16 weights, m = 1, cold", "reading the weights", "f16 weights", "read 16-bit", "cold", 1, 1)
    for (t = 1; t <= type_count; t++) compare_quantised(types[t])
    compare("f32 with gelu and a residual, m >= 128", "libops without them", "gelu NK", "libops NK", "", 1, ALL)
    compare("f32, packed, `OPS_REPRODUCIBLE`", "libops without it", "reproducible packed", "libops packed", "", 1, ALL)
    compare("`ops_batch_k_*` and `silu(x0) * x1 + x2`", "memcpy", "map", "memcpy", "", 0, 0)
}

END {
    for (r = 1; r <= run_count; r++) {
        print_times(runs[r], "floor,libops NK,openblas NK,onednn NK,libops packed,onednn packed,libops bf16 packed,onednn bf16 packed")
        print_times(runs[r], "libops KN,openblas KN,onednn KN,libops f64,openblas f64,libops avx2,openblas avx2")
        print_times(runs[r], "read 16-bit,libops f16 weights,libops f16 weights packed,libops bf16 weights,libops bf16 weights packed")
        for (t = 1; t <= type_count; t++) {
            ours = ",libops " types[t]
            print_times(runs[r], "read " types[t] ours ours " packed" ours " fast" ours " fast packed")
        }
        print_times(runs[r], "libops gelu NK,libops gelu packed,libops reproducible packed,libops bf16 packed amx")
        print_times(runs[r], "libops map,memcpy")
        print_times(runs[r], "libops step,libops reproducible step,read cache,peak on keys")
    }
    if (run_count) print_speeds()
}
