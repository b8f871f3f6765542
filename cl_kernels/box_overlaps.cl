/* Compares a block of candidates, in the order of their scores, with every box that could suppress them. A piece is one
 * candidate (dimension 0) of one batch and class (dimension 2). Its row of `marks` has a bit for each earlier candidate
 * of the block, written by piece 0 of dimension 1, and then a word for each span of the boxes taken so far. */
{% from "common/kernel.cl" import kernel with context %}
{% from "common/boxes.cl" import corners, compare with context %}
{{ kernel() }} {
  #pragma OPENCL FP_CONTRACT OFF
  EACH(line, 2) EACH(span, 1) EACH(slot, 0) {
    if (first + slot >= {{ read(lengths, ["line"]) }}) continue;
    const int batch = line / classes, taken = first ? {{ read(list, ["line", "box_count"]) }} : 0;
    if (taken >= per_class) continue;
    const int box = {{ read(order, ["line", "first + slot"]) }};
{{ corners("a", "box") }}
    const int begin = span ? (span - 1) * span_length : 0, end = span ? min(span * span_length, taken) : slot;
    uint bits = 0;
    for (int entry = begin; entry < end; entry++) {
      const int other = span ? {{ read(list, ["line", "entry"]) }} : {{ read(order, ["line", "first + entry"]) }};
{{ compare("other") }}
      bits |= (uint)overlapping << (entry & 31);
      if (span && bits) break;
      if (!span && ((entry & 31) == 31 || entry == end - 1)) {
        {{ write(marks, ["line", "slot", "entry >> 5"], "bits") }};
        bits = 0;
      }
    }
    if (span) {{ write(marks, ["line", "slot", "%d + span - 1" % words], "bits") }};
  }
}
