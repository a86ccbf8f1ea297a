#include "tally.clk.h"

#include <stdio.h>

int main(void) {
  clinker_device *device = NULL;
  clinker_models_tally_model *model = NULL;
  clinker_tensor *total = NULL;
  if (clinker_device_open(NULL, &device) || clinker_models_tally_create(device, 2, &model) ||
      clinker_models_tally_load(model, "two.safetensors", CLINKER_MATCH_ALL) ||
      clinker_models_tally_get_total(model, &total) || clinker_models_tally_reset(model, 3) ||
      clinker_models_tally_set_total(model, total) ||
      clinker_models_tally_save(model, "from-c.safetensors")) {
    puts(clinker_last_error());
    return 1;
  }
  const clinker_status status = clinker_models_tally_set_calls(model, total);
  printf("%d %s\n", status == CLINKER_INVALID_ARGUMENT, clinker_last_error());
  clinker_tensor_release(total);
  clinker_models_tally_release(model);
  clinker_device_release(device);
  return 0;
}
