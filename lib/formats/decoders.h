/* A format's NAME_decode gives the quad at weight `at` of one of a block's groups. That alone lets every
 * backend copy, pack and multiply it. It never branches on what it reads, so it serves one block, or a vector
 * of them side by side.
 *
 * A writable format also has NAME_encode, which rounds as the `gguf` package does, so that the bytes are
 * equal. A NaN or an infinity makes the scale one too, and so every weight of its block.
 *
 * Parameters: a reader, as one_block.h defines it. */
#include "formats/iq4_nl.h"
#include "formats/iq4_xs.h"
#include "formats/q2_k.h"
#include "formats/q3_k.h"
#include "formats/q4_0.h"
#include "formats/q4_1.h"
#include "formats/q4_k.h"
#include "formats/q5_0.h"
#include "formats/q5_1.h"
#include "formats/q5_k.h"
#include "formats/q6_k.h"
#include "formats/q8_0.h"
