"""TAP for the tests in Python."""

results = []  # of a name and a list of faults


def expect(name, passed, *details):
    results.append((name, [] if passed else [repr(detail)[:600] for detail in details] or ["failed"]))


def report():
    print(f"1..{len(results)}")
    for number, (name, faults) in enumerate(results, 1):
        print("not ok" if faults else "ok", number, "-", name)
        for fault in faults[:3]:
            print("#", fault)
