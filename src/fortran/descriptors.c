#include "fortran/descriptors.h"

#include <string.h>

/* No switch: a compiler may give several of these names one value. */
static plait_datatype_t dtype_of(CFI_type_t type) {
  if (type == CFI_type_float) return PLAIT_FLOAT;
  if (type == CFI_type_double) return PLAIT_DOUBLE;
  if (type == CFI_type_int32_t || type == CFI_type_int) return PLAIT_INT32;
  if (type == CFI_type_int64_t || type == CFI_type_long_long) return PLAIT_INT64;
  if (type == CFI_type_int16_t) return PLAIT_INT16;
  if (type == CFI_type_int8_t) return PLAIT_INT8;
  if (type == CFI_type_float_Complex) return PLAIT_COMPLEX64;
  if (type == CFI_type_double_Complex) return PLAIT_COMPLEX128;
  if (type == CFI_type_Bool) return PLAIT_BOOL;
  return PLAIT_OPAQUE;
}

plait_tensor_t plait_tensor_of(const CFI_cdesc_t* array, plait_fortran_layout* layout) {
  const size_t rank = (size_t)array->rank;
  for (size_t axis = 0; axis < rank; ++axis) {
    const CFI_dim_t* dim = &array->dim[rank - 1 - axis];
    /* gfortran gives an empty section such as 5:1 a negative extent. A last extent of -1 also marks
     * an array of assumed size, so that one stays, and is refused. */
    const bool may_be_assumed_size = axis == 0 && dim->extent == -1;
    layout->shape[axis] = dim->extent < 0 && !may_be_assumed_size ? 0 : dim->extent;
    layout->strides[axis] = dim->sm;
  }
  plait_tensor_t tensor =
      plait_strided(array->base_addr, dtype_of(array->type), rank, layout->shape, layout->strides);
  tensor.element_bytes = (uint32_t)array->elem_len;
  return tensor;
}

const char* plait_text_of(const CFI_cdesc_t* string, plait_fortran_text* text) {
  const char* characters = string->base_addr;
  size_t length = string->elem_len;
  while (length >= 8 && memcmp(characters + length - 8, "        ", 8) == 0) length -= 8;
  while (length > 0 && characters[length - 1] == ' ') --length;
  if (length >= sizeof text->characters) length = sizeof text->characters - 1;
  if (length > 0) memcpy(text->characters, characters, length);
  text->characters[length] = '\0';
  return text->characters;
}
