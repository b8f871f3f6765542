/* Measures a device's peak arithmetic: 20 * steps operations for each lane of the vector T, in ten independent chains. */
__kernel void arithmetic(__global T *result, int steps) {
  const T factor = (T)(1.0f - 0x1p-20f * steps), term = (T)((float)get_global_id(0));
  T a = term, b = a + factor, c = b + factor, d = c + factor, e = d + factor;
  T f = e + factor, g = f + factor, h = g + factor, i = h + factor, j = i + factor;
  for (int step = 0; step < steps; step++) {
    a = a * factor + term; b = b * factor + term; c = c * factor + term; d = d * factor + term; e = e * factor + term;
    f = f * factor + term; g = g * factor + term; h = h * factor + term; i = i * factor + term; j = j * factor + term;
  }
  result[get_global_id(0)] = a + b + c + d + e + f + g + h + i + j;
}
