# One non-recursive build. Each folder's Makefrag.am adds to the variables that start here.
ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -I$(srcdir)/include -I$(srcdir)/lib
AM_CFLAGS = -std=c11 -Wall -Wextra
# A multiply and an add fuse only where the source says so, and libm leaves errno alone where it can.
EXACT_CFLAGS = $(AM_CFLAGS) -ffp-contract=off -fno-math-errno

lib_LTLIBRARIES = libops.la
include_HEADERS = include/ops.h include/ops_dlpack.h
pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = ops.pc

noinst_LTLIBRARIES =
check_LTLIBRARIES =
check_PROGRAMS =
EXTRA_PROGRAMS =
TESTS =
CLEANFILES = $(EXTRA_PROGRAMS)
EXTRA_DIST = CONTRIBUTING.md LICENSE bootstrap docs

# See m4/ops_ieee.m4. This comes before anything is compiled.
BUILT_SOURCES = exact-flags
.PHONY: exact-flags
exact-flags:
	@for flag in $(CC) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS); do case $$flag in $(INEXACT_FLAGS)) \
		echo "libops would give wrong results with $$flag: leave it out" >&2; exit 1;; esac; done

include lib/Makefrag.am
include lib/cpu/Makefrag.am
include lib/cuda/Makefrag.am
include kit/Makefrag.am
include t/Makefrag.am
include lib/file/Makefrag.am
include man/Makefrag.am
include examples/Makefrag.am
include bench/Makefrag.am
include bench/neon/Makefrag.am
include tools/Makefrag.am
