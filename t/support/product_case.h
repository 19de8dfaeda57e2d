/* For a test of products by recipe. */
#include "kit/families/product_case.h"
