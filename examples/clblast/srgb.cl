// The light that an sRGB value stands for.
float to_linear(float value) {
  return value <= 0.04045f ? value / 12.92f : pow((value + 0.055f) / 1.055f, 2.4f);
}
