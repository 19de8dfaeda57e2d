/* For a test with arrays of its own. */
#include "kit/check.h"
