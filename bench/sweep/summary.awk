# Sums up the CSV of bench/sweep/sweep: how each operator did, and the worst calls whose operands all have a
# contiguous axis.
BEGIN { FS = ","; LIMIT = 5; WORST = WORST ? WORST : 20 }
/^#/ { print; print ""; next }
$1 == "seed" || !$3 { next }
{
    if (!($2 in calls)) name[++names] = $2
    add($2); add("all")
    text = $0; sub(/^[^"]*"/, "", text); sub(/"$/, "", text)
    ratio[++rows] = $5; line[rows] = sprintf("| %d | %s %s | %s | %.0f | %.1f |", $1, $2, text, $6, $4, $5)
}

function add(to) {
    calls[to]++; logs[to] += log($5); over[to] += $5 > LIMIT
    if ($5 + 0 > worst[to]) worst[to] = $5 + 0
}

END {
    name[++names] = "all"
    print "| Operator | Calls | Mean time over the floor | Calls over " LIMIT "x | Worst |\n|---|--:|--:|--:|--:|"
    for (i = 1; i <= names && rows; i++) {
        n = name[i]
        printf "| %s | %d | %.1f | %d | %.1f |\n", n, calls[n], exp(logs[n] / calls[n]), over[n], worst[n]
    }
    print "\n| Seed | Call | Path | us | Over the floor |\n|--:|---|---|--:|--:|"
    for (shown = 0; shown < WORST && shown < rows; shown++) {
        top = 1
        for (i = 2; i <= rows; i++) if (ratio[i] + 0 > ratio[top] + 0) top = i
        print line[top]; ratio[top] = -1
    }
}
