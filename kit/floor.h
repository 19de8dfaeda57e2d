/* The two halves of a CPU's floor, as calls for a race: reading memory, and multiply-adds on registers alone.
 * A process starts one of them, once. False means that the other threads could not be started. */
#ifndef OPS_KIT_FLOOR_H
#define OPS_KIT_FLOOR_H

#include "kit/trial.h"

/* Each call reads the next copy of this many bytes. */
bool floor_read_start(size_t bytes, bool cold, int threads);
void floor_read(int64_t number);

/* In f32. */
bool floor_peak_start(double multiply_adds, int threads);
void floor_peak(int64_t number);

#endif
