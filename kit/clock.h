/* The host's clock, and the statistic that all timings report. */
#ifndef OPS_KIT_CLOCK_H
#define OPS_KIT_CLOCK_H

double seconds(void);
/* Of an odd count. It sorts them. */
double median(double *values, int count);

#endif
