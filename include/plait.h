/* The C interface of Plait. It compiles as C11 and as C++, and needs no other library's headers.
 *
 * A function that can fail returns a plait_result_t, and plait_last_error() then says why. */
#include "plait_codec.h"
#include "plait_comm.h"
#include "plait_config.h"
#include "plait_core.h"
#include "plait_learn.h"
#include "plait_rl.h"
