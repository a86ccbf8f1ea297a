/* Measures a square wave and a sawtooth with the model in loudness.clk, from C99. */
#include "loudness.clk.h"

#include <stdio.h>
#include <stdlib.h>

enum { frames = 48000, channels = 2, period = 100 };

static void check(clinker_status status) {
  if (status != CLINKER_OK) {
    fprintf(stderr, "error: %s\n", clinker_last_error());
    exit(EXIT_FAILURE);
  }
}

int main(void) {
  static int16_t samples[frames][channels];
  for (int frame = 0; frame < frames; ++frame) {
    samples[frame][0] = frame % period < period / 2 ? 16384 : -16384;
    samples[frame][1] = (int16_t)(frame % period * 65536 / period - 32768);
  }

  clinker_device *device;
  clinker_models_loudness_model *model;
  check(clinker_device_open(NULL, &device));
  check(clinker_models_loudness_create(device, &model));

  const int64_t shape[] = {frames, channels};
  clinker_tensor *pcm;
  check(clinker_tensor_create(device, CLINKER_I16, 2, shape, &pcm));
  check(clinker_tensor_upload(pcm, samples, sizeof samples));

  /* The first call makes these two tensors, and the second writes into them. */
  clinker_tensor *level = NULL, *peak = NULL;
  for (int halvings = 0; halvings < 2; ++halvings) {
    const float gain = 1.0f / (float)(1 << halvings);
    float levels[channels], peaks[channels];
    check(clinker_models_loudness_measure(model, pcm, gain, &level, &peak));
    check(clinker_tensor_download(level, levels, sizeof levels));
    check(clinker_tensor_download(peak, peaks, sizeof peaks));
    for (int channel = 0; channel < channels; ++channel)
      printf("gain %.1f, channel %d: level %.1f dB, peak %.1f dB\n", gain, channel, levels[channel],
             peaks[channel]);
  }

  clinker_tensor_release(peak);
  clinker_tensor_release(level);
  clinker_tensor_release(pcm);
  clinker_models_loudness_release(model);
  clinker_device_release(device);
  return 0;
}
