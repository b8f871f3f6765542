/* Takes those candidates of a block that overlap no taken box, by the marks of box_overlaps.cl. A piece is one batch and
 * class. The list is as suppress.cl leaves it. */
{% from "common/kernel.cl" import kernel with context %}
{{ kernel() }} {
  EACH(line, 0) {
    const int end = min({{ 32 * words }}, {{ read(lengths, ["line"]) }} - first);
    int taken = first ? {{ read(list, ["line", "box_count"]) }} : 0;
    uint kept[{{ words }}] = {0};
    for (int slot = 0; slot < end && taken < per_class; slot++) {
      uint hits = 0;
      for (int span = 0; span < spans; span++) hits |= {{ read(marks, ["line", "slot", "%d + span" % words]) }};
      for (int word = 0; word * 32 < slot && !hits; word++) hits = {{ read(marks, ["line", "slot", "word"]) }} & kept[word];
      if (hits) continue;
      kept[slot >> 5] |= 1u << (slot & 31);
      {{ write(list, ["line", "taken"], read(order, ["line", "first + slot"])) }};
      taken++;
    }
    {{ write(list, ["line", "box_count"], "taken") }};
  }
}
