/* The C library, less what newlib does badly on bare metal. Its printf takes 25 KB of flash, the "nano" one
 * misreads the arguments after a %lld, and aligned_alloc does not link. */
#ifndef OPS_OS_LIBC_H
#define OPS_OS_LIBC_H

#include "os/ieee.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* As vsnprintf and snprintf, for %c, %s, %.*s, %p, and %d, %u and %#x with l, ll or z. */
int opsi_format_list(char *text, size_t size, const char *format, va_list arguments);
int opsi_format(char *text, size_t size, const char *format, ...) __attribute__((format(printf, 3, 4)));

#ifdef __NEWLIB__
#include <malloc.h>
#define aligned_alloc memalign
#define snprintf opsi_format
#define vsnprintf opsi_format_list
#endif

#endif
