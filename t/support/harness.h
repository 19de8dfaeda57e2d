/* For a test that needs no arrays. */
#include "kit/tap.h"
