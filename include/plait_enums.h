/* Result codes, data types and devices. Include plait.h. */
#include "plait_core.h"
