# The parts that a user can leave out for size. Each option takes a list of those to keep.

# OPS_CHOICE(OPTION, VARIABLE, NAMES, WHAT): sets VARIABLE to the chosen NAMES, with a space on both sides of each.
AC_DEFUN([OPS_CHOICE], [
$2=" "
for ops_name in `AS_ECHO(["${m4_translit([with-$1], [-], [_])-yes}"]) | tr ',;A-Z' '  a-z'`; do
  AS_CASE([$ops_name],
    [yes|all], [$2=" $3 "],
    [no|none], [],
    [AS_CASE([" $3 "], [*" $ops_name "*], [$2="$$2$ops_name "],
       [AC_MSG_ERROR([--with-$1 has '$ops_name'; the $4 are $3])])])
done
])

# OPS_LEFT_OUT(VARIABLE, NAMES, CHOSEN, PREFIX): sets VARIABLE to a C expression, with a bit for each name not chosen.
AC_DEFUN([OPS_LEFT_OUT], [
$1=0U
for ops_name in $2; do
  AS_CASE([$3], [*" $ops_name "*], [],
    [$1="$$1 | 1U << $4`echo $ops_name | tr a-z A-Z`"])
done
])

# After OPS_DOUBLE.
AC_DEFUN([OPS_BLOCK_TYPES], [
AC_ARG_WITH([block-types],
  [AS_HELP_STRING([--with-block-types=LIST], [the block types to build, such as q8_0,q4_0, or no @<:@default: all@:>@])])
ops_all_block_types=`$SED -n 's/^ *X(OPS_[[A-Z0-9_]]*, *\([[a-z0-9_]]*\),.*/\1/p' "$srcdir/lib/formats/formats.h"`
ops_all_block_types=`echo $ops_all_block_types`
OPS_CHOICE([block-types], [ops_block_types], [$ops_all_block_types], [block types])
OPS_LEFT_OUT([ops_left_out], [$ops_all_block_types], [$ops_block_types], [OPS_])
AS_IF([test "$enable_double" = no], [ops_left_out="$ops_left_out | 1U << OPS_F64"])
AC_DEFINE_UNQUOTED([LEFT_OUT_TYPES], [($ops_left_out)], [A bit for each dtype that is not built.])
AC_SUBST([CONFIG_STATUS_DEPENDENCIES], ['$(top_srcdir)/lib/formats/formats.h'])
])

# OPS_FAMILY(name, NAME)
AC_DEFUN([OPS_FAMILY], [
AS_CASE([$ops_families], [*" $1 "*], [ops_built=yes], [ops_built=no])
AS_IF([test $ops_built = yes], [AC_DEFINE([HAVE_$2], [1], [Define to build the $1 family of operators.])])
AM_CONDITIONAL([WITH_$2], [test $ops_built = yes])
])

AC_DEFUN([OPS_OPERATORS], [
AC_ARG_WITH([operators],
  [AS_HELP_STRING([--with-operators=LIST], [the families of operators to build, of map,product,rows,attention,conv @<:@default: all@:>@])])
ops_all_families="map product rows attention conv"
OPS_CHOICE([operators], [ops_families], [$ops_all_families], [families])
AS_IF([test "$ops_families" = " "], [AC_MSG_ERROR([--with-operators names none of $ops_all_families])])
# A convolution runs on the kernels of products.
AS_CASE([$ops_families], [*" product "*], [], [*" conv "*], [ops_families="${ops_families}product "])
OPS_LEFT_OUT([ops_left_out], [$ops_all_families], [$ops_families], [FAMILY_])
AC_DEFINE_UNQUOTED([LEFT_OUT_FAMILIES], [($ops_left_out)], [A bit for each family of operators that is not built.])
OPS_FAMILY([map], [MAP])
OPS_FAMILY([product], [PRODUCT])
OPS_FAMILY([rows], [ROWS])
OPS_FAMILY([attention], [ATTENTION])
OPS_FAMILY([conv], [CONV])
])
