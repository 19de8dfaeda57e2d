# Compares two builds of libops: the geometric mean of new time / old time for each group, and the worst rows.
#
#   awk -f compare.awk old.csv new.csv     two runs of either benchmark
#   awk -f compare.awk race.csv            one run of bench/cpu/cpu --baseline
#
# A file may hold several runs, and then a row's fastest time counts.
BEGIN { FS = ","; WORST = 10; TINY_MICROSECONDS = 1 }
FNR == 1 { side = ++files == 1 && ARGC > 2 ? "old" : "new" }
/^#/ || $1 == "section" { next }
NF > 4 { note(side, $1 " " $2, $3 "x" $4 "x" $5, $6) }
NF == 4 && sub(/^baseline /, "", $3) { note("old", $3, $1 ", threads " $2, $4) }
NF == 4 && sub(/^libops /, "", $3) { note(side, $3, $1 ", threads " $2, $4) }

function note(build, its_group, work, microseconds,    name) {
    name = its_group ", " work
    if (!(name in group)) group[row[++rows] = name] = its_group
    if (!((build, name) in time) || microseconds + 0 < time[build, name]) time[build, name] = microseconds + 0
}

function add(to, name) {
    if (!count[to]++) listed[++groups] = to
    sum[to] += log(ratio[name])
    if (ratio[name] > highest[to]) highest[to] = ratio[name]
}

function print_worst(    n, name, worst) {
    print "\n| Worst rows | Old us | New us | New / old |\n|---|--:|--:|--:|"
    for (n = 0; n < WORST && n < count["all"]; n++) {
        worst = ""
        for (name in ratio) if (worst == "" || ratio[name] > ratio[worst]) worst = name
        printf "| %s | %g | %g | %.3f |\n", worst, time["old", worst], time["new", worst], ratio[worst]
        delete ratio[worst]
    }
}

END {
    for (r = 1; r <= rows; r++)
        if (("old", row[r]) in time && ("new", row[r]) in time) {
            ratio[row[r]] = time["new", row[r]] / time["old", row[r]]
            add(group[row[r]], row[r])
        }
    for (name in ratio) if (time["old", name] < TINY_MICROSECONDS) add("calls under " TINY_MICROSECONDS " us", name)
    for (name in ratio) add("all", name)
    if (!groups) { print "compare.awk: no row was timed with both builds" > "/dev/stderr"; exit 1 }
    print "| Group | Rows | New / old | Worst |\n|---|--:|--:|--:|"
    for (g = 1; g <= groups; g++)
        printf "| %s | %d | %.3f | %.3f |\n", listed[g], count[listed[g]], exp(sum[listed[g]] / count[listed[g]]), highest[listed[g]]
    print_worst()
    if (rows > count["all"]) print "\nRows timed with only one build: " rows - count["all"]
}
