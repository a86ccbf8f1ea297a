// Draws a picture to grade, for when the user names none.
#include "image.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace {

using Colour = std::array<double, 3>;

constexpr Colour zenith{0.36, 0.50, 0.68};
constexpr Colour haze{0.78, 0.76, 0.74};
constexpr Colour sunlight{0.98, 0.96, 0.88};
constexpr Colour forest{0.17, 0.29, 0.24};
constexpr int ridges = 5;
constexpr int octaves = 6;

Colour mix(Colour from, const Colour &to, double share) {
  for (std::size_t i = 0; i < from.size(); ++i)
    from[i] = std::lerp(from[i], to[i], std::clamp(share, 0.0, 1.0));
  return from;
}

/// How far down the picture a ridge's crest is. Later ridges are nearer.
double crest(int ridge, double x) {
  double y = 0.46 + 0.1 * ridge;
  for (int octave = 0; octave < octaves; ++octave) {
    const double scale = std::pow(2.1, octave);
    y += 0.045 / scale * std::sin(scale * (4 * x + 2.4 * ridge) + octave);
  }
  return y;
}

/// Lengths are in heights of the picture, and `pixel` is that of one pixel.
Colour colour_at(double x, double y, double pixel) {
  const double from_sun = std::hypot(x - 1.05, y - 0.3);
  Colour colour = mix(mix(zenith, haze, y * 2), sunlight, 0.7 * std::exp(-7 * from_sun));
  colour = mix(colour, sunlight, (0.045 - from_sun) / pixel);
  for (int ridge = 0; ridge < ridges; ++ridge) {
    const double depth = y - crest(ridge, x);
    const Colour far = mix(haze, zenith, 0.5);
    const Colour slope = mix(mix(far, forest, (ridge + 1.0) / ridges), haze, depth * 1.2);
    colour = mix(colour, slope, depth / pixel);
  }
  return colour;
}

} // namespace

Image draw_sample(int width, int height) {
  Image image{width, height, {}};
  const double pixel = 1.0 / height;
  for (int row = 0; row < height; ++row) {
    for (int column = 0; column < width; ++column) {
      for (double value : colour_at(column * pixel, row * pixel, pixel))
        image.pixels.push_back(static_cast<std::uint8_t>(std::lround(255 * value)));
      image.pixels.push_back(255);
    }
  }
  return image;
}
