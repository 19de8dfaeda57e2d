/* Catches what a function prints. */
#ifndef OPS_TEST_CAPTURE_H
#define OPS_TEST_CAPTURE_H

/* The start of what it writes to standard output and error. Lasts until the next call. */
const char *printed_by(void (*function)(void));

#endif
