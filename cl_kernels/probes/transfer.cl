/* Measures a device's peak memory traffic. Each item reads and writes `steps` vectors T: a run of its own on a CPU, and
 * interleaved with the other items' on a GPU. */
__kernel void transfer(__global T *data, int steps, int item_stride, int step_stride) {
  __global T *own = data + get_global_id(0) * item_stride;
  for (int step = 0; step < steps; step++) own[step * step_stride] = -own[step * step_stride];
}
