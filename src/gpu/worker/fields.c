#include "fields.h"

#include "cuda/limits.h"

#include <math.h>

static double value_of(const nvmlFieldValue_t *field) {
  if (gpu_driver_answer(field->nvmlReturn) != NVML_SUCCESS)
    return NAN;
  if (field->valueType == NVML_VALUE_TYPE_UNSIGNED_INT)
    return field->value.uiVal;
  if (field->valueType == NVML_VALUE_TYPE_DOUBLE)
    return field->value.dVal;
  return (double)field->value.ullVal;
}

double gpu_field_read(nvmlDevice_t device, unsigned id, unsigned link) {
  nvmlFieldValue_t field = {.fieldId = id, .scopeId = link};
  return NVML_CALL(nvmlDeviceGetFieldValues, device, 1, &field) ? NAN : value_of(&field);
}

double gpu_field_sum(nvmlDevice_t device, unsigned id, unsigned links) {
  nvmlFieldValue_t fields[GPU_MAX_NVLINKS];
  for (unsigned link = 0; link < links; link++)
    fields[link] = (nvmlFieldValue_t){.fieldId = id, .scopeId = link};
  if (!links || NVML_CALL(nvmlDeviceGetFieldValues, device, (int)links, fields))
    return NAN;
  double sum = NAN;
  for (unsigned link = 0; link < links; link++) {
    double value = value_of(&fields[link]);
    if (!isnan(value))
      sum = isnan(sum) ? value : sum + value;
  }
  return sum;
}
