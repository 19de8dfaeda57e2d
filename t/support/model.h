/* The arithmetic in which ops_reproducible(7) is written, on doubles that hold values of the computing type.
 */
#ifndef OPS_T_SUPPORT_MODEL_H
#define OPS_T_SUPPORT_MODEL_H

#include "kit/check.h"

/* f32, or f64. */
void model_in(ops_dtype dtype);

double fused(double a, double b, double c);
double plus(double a, double b);
double times(double a, double b);
/* For a quotient or a root, which double rounds to the right f32. */
double rounded(double value);
double fold(double lane[32]);

/* These are defined by their code, which t/reproducible.c pins, so the library computes them. */
double decay(double x);
double model_log(double x);
double model_tanh(double x);

/* Rounds the model's results to the output's type, and holds the targets to them. Releases the arrays. */
void check_against_model(const struct job *job, double *results);

#endif
