/* Lists the boxes that score enough. A piece is one section (dimension 0) of the boxes of one batch and class
 * (dimension 1). The first launch writes each section's count; the second, with `candidates`, fills the list. */
{% from "common/kernel.cl" import kernel with context %}
{{ kernel() }} {
  EACH(line, 1) EACH(section, 0) {
    const int batch = line / classes, kind = line % classes, end_box = min((section + 1) * section_length, box_count);
    int end = 0;
    {% if candidates is defined %}
    for (int other = 0; other < section; other++) end += {{ read(counts, ["line", "other"]) }};
    {% endif %}
    for (int box = section * section_length; box < end_box; box++) {
      if (!({{ read(scores, ["batch", "kind", "box"]) }} > score_threshold)) continue;
      {% if candidates is defined %}
      {{ write(candidates, ["line", "end"], "box") }};
      {% endif %}
      end++;
    }
    {% if candidates is defined %}
    if (end_box == box_count) {{ write(lengths, ["line"], "end") }};
    {% else %}
    {{ write(counts, ["line", "section"], "end") }};
    {% endif %}
  }
}
