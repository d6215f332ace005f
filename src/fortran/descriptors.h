/* Fortran's array descriptors and strings as the C interface takes them.
 *
 * gfortran (12 and 16) has two ways to pass a component, cells%x. A Fortran procedure gets a copy
 * that ends with the call. A C function gets the array itself, but if `cells` is allocatable or a
 * pointer and has no subscript, the caller's own `cells` is left shifted by the offset of x. So
 * only the procedures that keep an address are C functions, and all others have a Fortran wrapper.
 */
#ifndef PLAIT_FORTRAN_DESCRIPTORS_H
#define PLAIT_FORTRAN_DESCRIPTORS_H

#include <ISO_Fortran_binding.h>

#include "plait.h"

typedef struct {
  int64_t shape[CFI_MAX_RANK];
  int64_t strides[CFI_MAX_RANK];
} plait_fortran_layout;

/* Longer than any path or name that the library takes, so what is cut to fit is refused. */
typedef struct {
  char characters[8192];
} plait_fortran_text;

/* Array a(n1,..,nk) is the tensor [nk,..,n1]. The result points into `layout`. */
plait_tensor_t plait_tensor_of(const CFI_cdesc_t* array, plait_fortran_layout* layout);

/* Without trailing blanks. The result points into `text`. */
const char* plait_text_of(const CFI_cdesc_t* string, plait_fortran_text* text);

static inline plait_call_t plait_call_of(const int64_t* stream) {
  const plait_call_t call = {stream == nullptr ? nullptr : (void*)(intptr_t)*stream, true};
  return call;
}

#endif
