/* Calls a model from C99, and prints the results for application.test to check. */
#include "gate.clk.h"

#include <stdio.h>
#include <stdlib.h>

static void check(clinker_status status) {
  if (status != CLINKER_OK) {
    fprintf(stderr, "%s\n", clinker_last_error());
    exit(1);
  }
}

int main(void) {
  const int64_t shape[] = {1, 2};
  const float values[] = {1, 2};
  clinker_device *device;
  clinker_models_gate_model *model;
  clinker_tensor *x, *b, *y = NULL, *total = NULL;
  clinker_status status;
  float sum;
  void *mapped;

  check(clinker_device_open(NULL, &device));
  check(clinker_models_gate_create(device, &model));
  check(clinker_tensor_create(device, CLINKER_F32, 2, shape, &x));
  check(clinker_tensor_upload(x, values, sizeof values));
  check(clinker_tensor_wrap(device, clinker_tensor_buffer(x), CLINKER_F32, 1, shape + 1, 0, 0, &b));
  clinker_device_release(device);

  status = clinker_models_gate_gate_f16(model, x, b, 0, &y, &total);
  printf("%d %d %s\n", status == CLINKER_INVALID_ARGUMENT, y == NULL, clinker_last_error());
  check(clinker_models_gate_gate_f32(model, x, b, 1, &y, &total));
  check(clinker_models_gate_gate_f32(model, y, b, 10, &y, &total));
  clinker_models_gate_release(model);

  check(clinker_tensor_download(total, &sum, sizeof sum));
  check(clinker_tensor_map(y, &mapped));
  printf("from C: rank %zu, y[1] %g, total %g\n", clinker_tensor_rank(y), ((float *)mapped)[1],
         sum);
  clinker_tensor_unmap(y, mapped);
  clinker_tensor_release(x);
  clinker_tensor_release(b);
  clinker_tensor_release(y);
  clinker_tensor_release(total);
  return 0;
}
